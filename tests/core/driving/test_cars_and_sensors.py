import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from redline.driving.batch_env import DrivingBatchEnv
from redline.driving.episodes import place
from redline.driving.step import sense
from redline.driving.tracks.builtin import builtin_track
from redline.driving.vehicles.base import actuate
from redline.driving.vehicles.contact import touches_wall
from redline.errors import UserError
from redline.spec.experiment import parse_run
from tests.support import drive_laps, simulation, trained

SIMPLE = builtin_track("simple")


def obeyed(commands, **given):
    sim = simulation(SIMPLE, **given)
    for command in commands:
        sim.state.command = command
        actuate(sim.world.vehicle, sim.state)
        sim.state.episode.steps += 1
        yield sim.state.car.v, sim.state.car.w


@given(st.lists(st.tuples(st.floats(-5, 30), st.floats(-10, 10)), min_size=1, max_size=20))
def test_the_racer_keeps_within_its_grip(commands):
    before = 0.0
    for v, w in obeyed([(12, 0)] * 30 + commands * 3, car="racer"):
        change = (v - before) / 0.05
        assert -1e-9 <= v <= 12 + 1e-9 and abs(w) <= 4 and change <= 5 + 1e-9
        assert np.hypot(change, v * w) <= 10 + 1e-9
        before = v


def test_the_racer_runs_wide_when_asked_for_too_much():
    assert list(obeyed([(10, 0)] * 40 + [(10, 2)], car="racer"))[-1] == pytest.approx((10, 1))


def test_a_delayed_command_arrives_late():
    assert list(obeyed([(1, 1), (2, 2), (3, 3), (4, 4)], command_delay=2)) == [(0, 0), (0, 0), (1, 1), (2, 2)]


@pytest.mark.parametrize(("offset", "touches"), [(0.46, False), (0.49, True)])
def test_the_turtlebot_is_round(offset, touches):
    sim = simulation(builtin_track("maze"), car="turtlebot", episode={"wall_margin_m": 0})
    sim.state.episode.direction = 1
    place(sim.world, sim.state, 8, offset, 0.8)
    assert touches_wall(sim.world.cells, sim.world.vehicle, sim.state) == touches


def test_the_laser_measures_a_corridor():
    sim = simulation(builtin_track("maze"), car="turtlebot")
    sim.state.episode.direction = 1
    place(sim.world, sim.state, 4, 0.2, 0.0)
    sense(sim)
    assert sim.readings[[1, 5]] == pytest.approx(np.array([0.85, 0.45]) / np.sin(np.radians(72)), abs=0.01)
    assert sim.readings[0] > 320


def fleet(tracks=(SIMPLE,), **given):
    cars = DrivingBatchEnv(parse_run({"agent": {"kind": "ppo"}} | given), tracks, 64)
    cars.reset()
    return cars


@pytest.mark.parametrize("kind", ["line", "laser", "pixels"])
def test_history_holds_the_step_before_and_noise_changes_what_is_seen(kind):
    cars = fleet(perception={"kind": kind, "history": 2})
    newest, older = np.split(cars.observations.copy(), 2, axis=-1)
    assert (newest == older).all()
    assert (np.split(cars.step(np.ones(64, int)).observations, 2, axis=-1)[1] == newest).all()
    noisy = fleet(perception={"kind": kind, "history": 2}, sensor_noise=0.05)
    assert (noisy.observations[..., :1] != newest[..., :1]).mean() > 0.5


def test_episodes_are_spread_over_several_tracks():
    assert set(fleet([SIMPLE, builtin_track("generated-1")]).states["episode"]["track"]) == {0, 1}


@given(st.integers(0, 10**6))
def test_generated_circuits_can_be_driven(seed):
    track = builtin_track(f"generated-{seed}")
    assert track.tightest_radius_m > 2.9
    assert drive_laps(trained(agent={"kind": "pid"}), track)[0].completed


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"actions": "continuous", "agent": {"kind": "dqn"}}, "actions: dqn chooses from a list"),
        ({"perception": {"kind": "pixels"}, "agent": {"kind": "sarsa"}}, "only dqn and ppo"),
        ({"perception": {"history": 2}}, "only dqn, ppo and es"),
        ({"perception": {"kind": "laser", "sectors": 99}}, "perception.sectors: should"),
        ({"car": "turtlebot", "actions": "simple"}, "at most 0.3 m/s"),
        ({"track": ["simple", 7.5]}, "track.1: should"),
    ],
)
def test_parts_that_do_not_fit_are_refused(given, message):
    with pytest.raises(UserError, match=message):
        parse_run(given)
