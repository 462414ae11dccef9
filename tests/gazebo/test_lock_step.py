from contextlib import suppress

import gymnasium
import numpy as np
import psutil
import pytest

from redline.errors import SimulatorBusyError
from redline.scene import Scene
from redline.sim import laser
from redline.sim.loop import sense
from redline.spec.options import ImportOptions, LapRequest
from redline.tracks import CIRCUITS
from redline.tracks.builtin import builtin_track
from redline_ros.client import GazeboLease
from tests.servers import gazebo_is_up, ros_command
from tests.support import (
    SHAPES,
    Command,
    finish,
    outline_csv,
    random_poses,
    shape,
    simulation,
    track_from,
    wait_for,
    wavy_circuit,
)

ROWS = (10, 60, 110)
TRAINING = {"simulator": "gazebo", "steps": 2500, "evaluate": {"tracks": []}}


@pytest.fixture(scope="module", autouse=True)
def nodes(tmp_path_factory):
    with ros_command(Command(tmp_path_factory.mktemp("ros")), "up", ready=gazebo_is_up) as process:
        yield process


def agreement(lease, track, poses):
    """The share of rows within 1 px of the fast simulator's, and of beams within 3 cm."""
    lease.load(Scene(track, rows=ROWS, laser=True))
    sim, ranges = simulation(track, perception={"rows": ROWS}), np.zeros(laser.BEAMS)
    rows, beams = [], []
    for drive in random_poses(sim, poses, offset=0.9):
        sensed = lease.place(drive.x, drive.y, np.arctan2(drive.sin, drive.cos))
        sense(sim.world, drive, sim.readings)
        laser.scan(sim.world.cells, drive, 0.5, ranges)
        rows.append(np.abs(sim.readings - sensed["points"]) <= 1)
        beams.append(np.abs(ranges - np.clip(sensed["ranges"], laser.MIN_M, laser.MAX_M)) <= 0.03)
    return np.mean(rows), np.mean(beams)


@pytest.mark.parametrize("name", CIRCUITS)
def test_the_simulators_agree_on_points_and_ranges(name):
    with GazeboLease() as lease:
        assert min(agreement(lease, builtin_track(name), 300)) >= 0.99


def test_a_leased_car_moves_along_arcs_and_stops_at_walls():
    with GazeboLease() as lease:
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
    with GazeboLease() as lease:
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
def test_a_run_outlives_a_killed_service_and_learns_the_same(nodes, undisturbed, redline, lab, victim):
    wait_for(gazebo_is_up)
    process = redline.start("run", redline.file(TRAINING))
    (experiment,) = wait_for(lab.experiments)
    wait_for(lambda: lab.run(experiment.id).steps > 400)
    # Killed until the run has missed it. Restarted at once, it may be back in time.
    wait_for(lambda: _kill(nodes, victim) or lab.run(experiment.id).error)
    _, said = process.communicate(timeout=180)
    assert lab.run(experiment.id).policy_sha256 == undisturbed
    assert "waits: " in said


def _kill(nodes, module):
    for child in nodes.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if module in child.cmdline():
                child.kill()


@pytest.mark.parametrize(
    "keys", [{"car": "racer"}, {"car": "turtlebot"}, {"perception": {"kind": "pixels"}}], ids=str
)
def test_the_environment_behaves_as_the_fast_one(keys):
    def episode(simulator):
        with gymnasium.make("redline/LineFollow-v0", simulator=simulator, **keys) as env:
            env.action_space.seed(0)
            seen = [env.reset(seed=3)[0], *(env.step(env.action_space.sample())[0] for _ in range(5))]
            return np.array(seen) / env.observation_space.high

    wait_for(gazebo_is_up)
    assert np.abs(episode("gazebo") - episode("fast")).mean() < 0.01


@pytest.mark.parametrize(
    "agent", [{"kind": "dqn"}, {"kind": "ppo", "rollout": 64}, {"kind": "es", "population": 4}], ids=str
)
def test_networks_train_there(lab, agent):
    (run,) = finish(lab, TRAINING | {"agent": agent, "steps": 64, "episode": {"max_steps": 20}}).runs
    assert (run.state, run.steps >= 64, bool(run.training.renderer)) == ("succeeded", True, True)
