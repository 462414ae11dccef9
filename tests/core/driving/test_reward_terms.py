"""One step's reward, worked by hand."""

import pytest

from redline.driving.episodes import place
from redline.driving.reward import reward_and_termination
from redline.driving.state import Ending
from tests.support import shape, simulation

NO_TERMS = {"speed": 0, "progress": 0, "offset": 0, "error": 0, "steering_change": 0}
BANDS = [{"up_to": 0.25, "reward": 10}, {"up_to": 0.5, "reward": 2}, {"up_to": 0.75, "reward": -1}]
LOST = -1


def judged(columns=(240,), offset=-0.5, moved=0.1, **given):
    """A step of 0.05 s at 3 m/s, in which w went from 1 to -0.5 rad/s. The walls are 1.5 m from the line.

    The frame is 640 pixels wide, so the error is |320 - column| / 320, which at 240 is 0.25.
    """
    sim = simulation(shape("circle"), **given)
    sim.state.episode.direction = 1
    place(sim.world, sim.state, 0, offset, 0.0)
    sim.state.car.v = 3.0
    sim.state.episode.last_w = 1.0
    sim.state.car.w = -0.5
    sim.readings[:] = columns
    reward_and_termination(sim.world, sim.state, sim.readings, moved)
    return sim.state.episode


@pytest.mark.parametrize(
    ("weight", "term"),
    [
        ("speed", 3.0),
        ("progress", 2.0),  # 0.1 m / 0.05 s
        ("offset", 0.25),  # (-0.5 m)²
        ("error", 0.0625),  # 0.25²
        ("steering_change", 1.5),  # |-0.5 - 1|
    ],
)
@pytest.mark.parametrize("size", [4, -2])
def test_each_weight_multiplies_its_own_term(weight, term, size):
    assert judged(reward=NO_TERMS | {weight: size}).reward == pytest.approx(size * term, rel=1e-4)


def test_the_terms_and_the_band_add_up():
    reward = {"speed": 1, "progress": 2, "offset": -4, "error": -32, "steering_change": -2, "bands": BANDS}
    assert judged(reward=reward).reward == pytest.approx(3 + 4 - 1 - 2 - 3 + 10, rel=1e-4)


@pytest.mark.parametrize(("moved", "reward"), [(0.1, 2 - 0.125), (-0.1, -2 - 0.125)])
def test_the_default_is_signed_progress_less_twice_the_squared_error(moved, reward):
    assert judged(moved=moved).reward == pytest.approx(reward)


@pytest.mark.parametrize(
    ("column", "reward"),
    [
        (320, 10),
        (240, 10),  # 0.25: a band includes its limit
        (400, 10),  # and either side counts alike
        (239, 2),
        (401, 2),
        (160, 2),  # 0.5
        (159, -1),
        (80, -1),  # 0.75
        (79, 0),  # past the last band
    ],
)
def test_the_first_band_that_holds_the_error_pays(column, reward):
    assert judged([column], reward=NO_TERMS | {"bands": BANDS}).reward == reward


@pytest.mark.parametrize(
    ("column", "reward"),
    [(257, 10), (255, 2), (193, 2), (191, 1), (33, 1), (31, -100), (LOST, -100)],
)
def test_the_thesis_pays_10_2_and_1_and_fails_past_them(column, reward):
    # Errors of 0.2, 0.4 and 0.9 are at columns 256, 192 and 32.
    assert judged([column], agent={"preset": "thesis"}).reward == reward


@pytest.mark.parametrize(("row", "reward"), [(10, 0.25), (60, 0.0625), (110, 1.0)])
def test_the_error_is_taken_in_the_rewards_row_and_is_1_with_no_line(row, reward):
    given = {"perception": {"rows": [10, 60, 110]}, "reward": NO_TERMS | {"error": 1, "row": row}}
    assert judged([160, 240, LOST], **given).reward == pytest.approx(reward)


def test_a_crash_replaces_the_terms_and_the_band():
    drive = judged(offset=1.6, reward={"speed": 1, "bands": BANDS, "crash": -7})
    assert (drive.ending, drive.reward) == (Ending.WALL, -7)


def test_running_out_of_time_is_no_crash():
    drive = judged(reward=NO_TERMS | {"speed": 1}, episode={"max_steps": 1})
    assert (drive.ending, drive.reward) == (Ending.TIME_LIMIT, 3)
