import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from redline.driving.episodes import place
from redline.driving.sensors.render import render
from redline.driving.sensors.sectors import NOT_SEEN, points_code, sectors_of, states_by_point
from redline.driving.sensors.vision import line_points
from redline.driving.state import CarState, Ending, EnvState
from redline.driving.step import advance, sense
from redline.driving.tracks import CIRCUITS
from redline.driving.tracks.builtin import builtin_track
from redline.driving.vehicles.base import move_along_arc
from redline.driving.vehicles.contact import touches_wall
from redline.driving.world import NEVER
from redline.kernels.records import Record, assign_by_name
from redline.learning.history import EpisodeTotals, Tally, add_episodes
from tests.support import SHAPES, random_poses, shape, simulation

ROWS = [4, 10, 30, 60, 110, 200]


@given(st.floats(0, 20), st.floats(0.01, 10), st.sampled_from([-1, 1]))
def test_the_car_moves_along_an_arc(v, rate, side):
    car = CarState.blank(cos=1.0, v=v, w=side * rate)
    for _ in range(20):
        move_along_arc(car, 0.05)
    expected = (v / car.w * np.sin(car.w), v / car.w * (1 - np.cos(car.w)), np.cos(car.w), np.sin(car.w))
    assert (car.x, car.y, car.cos, car.sin) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize(
    ("offset", "heading", "touches"),
    [(1.35, 0, False), (1.39, 0, True), (-1.39, 0, True), (1.03, np.pi / 2, False), (1.08, np.pi / 2, True)],
)
def test_the_whole_body_counts_at_a_wall(offset, heading, touches):
    sim = simulation(builtin_track("simple"))
    sim.state.episode.direction = 1
    place(sim.world, sim.state, 8, offset, heading)
    assert touches_wall(sim.world.cells, sim.world.vehicle, sim.state) == touches


@pytest.mark.parametrize("name", [*CIRCUITS, *SHAPES])
def test_computed_points_agree_with_opencv_on_rendered_frames(name):
    sim = simulation(builtin_track(name) if name in CIRCUITS else shape(name), perception={"rows": ROWS})
    computed, seen = [], []
    for state in random_poses(sim, 500):
        sense(sim)
        computed.append(sim.readings.copy())
        seen.append(line_points(render(sim.world.cells, state.car, state.episode.cell), ROWS))
    assert np.mean(np.array(seen) >= 0) > 0.3
    assert np.mean(np.abs(np.subtract(computed, seen)) <= 1) >= 0.99


def test_red_is_found_on_both_sides_of_hue_zero():
    frame = np.zeros((480, 640, 3), np.uint8)
    frame[250, 100:111], frame[300, 400:403], frame[350, :50] = (255, 0, 30), (200, 30, 0), (0, 255, 0)
    assert line_points(frame, [10, 60, 110]).tolist() == [105, 401, NOT_SEEN]


def test_sectors_keep_rows_and_a_lost_line_apart():
    code = points_code(states_by_point(640), np.array([0.0, 320.0, NOT_SEEN, 639.0, 279.0]))
    assert sectors_of(code, 5) == [8, 0, None, -8, 1]


def _hold(v, w):
    sim = simulation(shape("circle"), episode={"max_steps": None, "lost_seconds": 1e6, "start_poses": 1})
    advance(sim, NEVER)
    sim.state.command = v, w
    while not sim.state.episodes:
        advance(sim, NEVER)
    return sim.state.episode


def test_driving_straight_on_ends_at_the_wall():
    drive = _hold(3, 0)
    assert (drive.ending, drive.reward) == (Ending.WALL, -10)


def test_circling_on_the_spot_earns_no_distance():
    drive = _hold(1, 5)
    assert drive.ending == Ending.STALLED
    assert abs(drive.travelled) < 0.5


@given(st.integers(1, 300))
def test_a_bounded_history_keeps_its_totals(episodes):
    tally, history = Tally.blank(per_entry=1), EpisodeTotals.zeros(8)
    for number in range(episodes):
        add_episodes(tally, history, 1, 3, float(number), 1)
    kept = history[: tally.used]
    assert (kept["episodes"].sum(), kept["steps"].sum()) == (episodes, 3 * episodes)
    assert kept["reward"].sum() == sum(range(episodes))


def test_a_checkpoint_restores_by_field_name():
    class Before(Record):
        gone: int
        car: CarState
        steps: int

    saved = Before.zeros(1)
    saved["steps"], saved["car"]["v"] = 7, 2.5
    states = EnvState.zeros(1)
    states["unbroken"] = 0.5
    assign_by_name(states, saved)
    assert (states[0].steps, states[0].car.v, states[0].unbroken) == (7, 2.5, 0.5)
