import subprocess
import sys
from contextlib import suppress

import gymnasium
import numpy as np
import psutil
import pytest

from harness.agreement import agreement
from harness.inputs import UTM, example_circuit
from harness.servers import gazebo_is_up, ros_command
from redline.driving.laps import LapEvaluator
from redline.driving.scene import Scene
from redline.driving.tracks import CIRCUITS
from redline.driving.tracks.builtin import builtin_track
from redline.errors import SimulatorBusyError, SimulatorLostError
from redline.spec.laps import LapRequest
from redline.spec.options import ImportOptions
from redline_ros.client import GazeboLease
from tests.support import (
    SHAPES,
    Command,
    finish,
    outline_csv,
    shape,
    track_from,
    trained,
    wait_for,
    wavy_circuit,
)

OWN_CAMERA = {"camera": {"width": 160, "height": 120, "fov_deg": 62, "height_m": 0.15}, "period_s": 0.025}
TRAINING = {"simulator": "gazebo", "steps": 600, "evaluate": {"tracks": []}}
STRIKE_STEP = 300


@pytest.fixture(scope="module", autouse=True)
def nodes(tmp_path_factory):
    with ros_command(Command(tmp_path_factory.mktemp("ros")), "up", ready=gazebo_is_up) as process:
        yield process


def when_free(take):
    """An earlier test's lease may still be running out, or its victim restarting."""

    def attempt():
        with suppress(SimulatorBusyError, SimulatorLostError):
            return take()

    return wait_for(attempt, every=0.2)


@pytest.mark.parametrize("name", CIRCUITS)
def test_the_simulators_agree_on_points_and_ranges(name):
    with when_free(GazeboLease) as lease:
        assert min(agreement(lease, builtin_track(name), 300)) >= 0.99


def test_a_leased_car_moves_along_arcs_and_stops_at_walls():
    with when_free(GazeboLease) as lease:
        with pytest.raises(SimulatorBusyError):
            GazeboLease()
        lease.load(Scene(shape("circle")))
        lease.place(20, 0, np.pi / 2)
        poses = [lease.step(10, 0.5)["pose"] for _ in range(20)]
        assert poses[-1] == pytest.approx((20 * np.cos(0.5), 20 * np.sin(0.5), np.pi / 2 + 0.5), abs=1e-3)
        for yaw in (0, 0.3, 1.3, 2.2, np.pi):
            lease.place(20, 0, yaw)
            assert max(abs(np.hypot(*lease.step(12, 0)["pose"][:2]) - 20) for _ in range(30)) < 1.5


def test_the_simulators_agree_on_a_long_circuit():
    with when_free(GazeboLease) as lease:
        assert min(agreement(lease, track_from(wavy_circuit(10_000)), 100)) >= 0.99


@pytest.mark.parametrize(("agent", "look"), [("q_learning", "lit"), ("pid", "flat")])
def test_fast_drivers_lap_a_crossing_track_in_the_same_time(lab, agent, look):
    lab.import_track(outline_csv(SHAPES["eight"] / 2).encode(), ImportOptions(name="eight"))
    evaluate = {"tracks": ["eight"], "simulator": "gazebo", "look": look}
    (run,) = finish(lab, {"agent": {"kind": agent}, "evaluate": evaluate}).runs
    (lap,) = run.laps
    (fast,) = lab.evaluate(run.id, LapRequest(track="eight"))
    assert lap.seconds == pytest.approx(fast.seconds, rel=0.02)
    assert lap.renderer and lap.real_time_factor > 0


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    redline = Command(tmp_path_factory.mktemp("undisturbed"))
    return redline.json("run", redline.file(TRAINING))["runs"][0]["policy_sha256"]


@pytest.mark.parametrize(
    "victim", ["redline_gazebo.lockstep", "redline_ros.master", "redline_services.perception"]
)
def test_a_run_outlives_a_killed_service_and_learns_the_same(
    nodes, undisturbed, lab, victim, monkeypatch, caplog
):
    real_step = GazeboLease.step
    steps = []
    missed = []

    # The trainer's own thread strikes, so the run cannot be over by then.
    def step(lease, v, w):
        if len(steps) >= STRIKE_STEP and not missed:
            _kill(nodes, victim)
        try:
            sensed = real_step(lease, v, w)
        except SimulatorLostError:
            missed.append(len(steps))
            raise
        steps.append((v, w))
        return sensed

    monkeypatch.setattr(GazeboLease, "step", step)
    monkeypatch.setattr("redline_trainer.runner.heartbeat.CHECKPOINT_SECONDS", 0)
    (run,) = finish(lab, TRAINING).runs
    assert run.policy_sha256 == undisturbed
    assert missed and "waits: " in caplog.text
    # It carried on from a checkpoint, and did not start again.
    assert len(steps) < missed[0] + TRAINING["steps"]


def _running(nodes, module):
    found = []
    for child in nodes.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if module in child.cmdline():
                found.append(child)
    return found


def _kill(nodes, module):
    # Topics outlive their master, until the simulator notices and leaves.
    leaving = _running(nodes, "redline_ros.simulator_node") if module == "redline_ros.master" else []
    for process in _running(nodes, module):
        with suppress(psutil.NoSuchProcess):
            process.kill()
    wait_for(lambda: not any(process.is_running() for process in leaving))


@pytest.mark.parametrize(
    "keys",
    [
        {"car": "racer"},
        {"car": "turtlebot"},
        {"perception": {"kind": "pixels"}},
        OWN_CAMERA,
        OWN_CAMERA | {"perception": {"kind": "pixels"}},
    ],
    ids=str,
)
def test_the_environment_behaves_as_the_fast_one(keys):
    def episode(simulator):
        with when_free(lambda: gymnasium.make("redline/LineFollow-v0", simulator=simulator, **keys)) as env:
            env.action_space.seed(0)
            seen = [env.reset(seed=3)[0], *(env.step(env.action_space.sample())[0] for _ in range(5))]
            return np.array(seen) / env.observation_space.high

    assert np.abs(episode("gazebo") - episode("fast")).mean() < 0.01


@pytest.mark.parametrize(
    "agent", [{"kind": "dqn"}, {"kind": "ppo", "rollout": 64}, {"kind": "es", "population": 4}], ids=str
)
def test_networks_train_there(lab, agent):
    (run,) = finish(lab, TRAINING | {"agent": agent, "steps": 64, "episode": {"max_steps": 20}}).runs
    assert (run.state, run.steps >= 64, bool(run.training.renderer)) == ("succeeded", True, True)


def test_a_track_far_from_the_origin_gives_the_same_lap_and_film():
    policy = trained(agent={"kind": "pid"})

    def lap_on(track):
        evaluator = LapEvaluator(policy, track, LapRequest(track="any"))
        with when_free(GazeboLease) as lease:
            attempt = evaluator.best_attempt(lease.simulator(policy.spec, track, "flat", lambda: None))
            frame = lease.view_from(track, "lit", attempt.trace[100])
        return evaluator.time_laps(attempt)[0], attempt.trace, frame

    near, near_trace, near_frame = lap_on(example_circuit())
    far, far_trace, far_frame = lap_on(example_circuit(UTM))
    assert near.seconds and far.seconds == near.seconds
    assert far_trace["x"] - UTM.real == pytest.approx(near_trace["x"], abs=1e-3)
    assert far_trace["y"] - UTM.imag == pytest.approx(near_trace["y"], abs=1e-3)
    assert np.abs(far_frame.astype(int) - near_frame).mean() < 0.1


def test_the_simulators_agree_at_any_offset():
    with when_free(GazeboLease) as lease:
        assert min(agreement(lease, example_circuit(-731_489.37 + 9_120_478.91j), 100)) >= 0.99


# Loading any environment is the baseline: what is checked is all that ROS and Gazebo add to it.
USERS_PROGRAM = """
import os, signal, socket, sys, time
import gymnasium, redline
gymnasium.make("redline/LineFollow-v0").reset()
def state():
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    return list(sys.path), dict(os.environ), socket.getdefaulttimeout(), handlers, "rospy" in sys.modules
before = state()
from redline_ros.graph import survey
from redline.errors import UnavailableError
while True:
    try:
        with gymnasium.make("redline/LineFollow-v0", simulator="gazebo") as env:
            env.reset()
            env.step(0)
        break
    except UnavailableError:
        time.sleep(0.2)
assert survey()
assert state() == before
"""


def test_using_gazebo_changes_nothing_in_the_users_process(redline):
    subprocess.run([sys.executable, "-c", USERS_PROGRAM], env=redline.env, check=True, timeout=300)
