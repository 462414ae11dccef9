import numpy as np
import pytest

from benchmarks.quality.baselines import profile_seconds
from redline.driving.reference import Conditions, reference_pid
from redline.driving.tracks.builtin import builtin_track
from redline.driving.tracks.track import Track
from redline.learning.policy import Policy
from redline.runtime.array_cache import ARRAYS
from redline.runtime.slow_work import refusing_slow_work
from redline.spec.laps import VEHICLES
from tests.support import SHAPES, drive_laps, shape, trained

RACER = Conditions("racer", 12.0)


@pytest.mark.parametrize(
    ("name", "speed", "row", "proportional", "derivative"),
    [("simple", 8.25, 9, 25, 0.1), ("nurburgring", 5.75, 14, 14, 2), ("montreal", 8, 9, 25, 0)],
)
def test_it_beats_the_best_of_a_full_grid(name, speed, row, proportional, derivative):
    agent = {"kind": "pid", "speed": speed, "proportional": proportional, "derivative": derivative}
    track = builtin_track(name)
    (lap,) = drive_laps(trained(car="racer", agent=agent, perception={"rows": [row]}), track)
    assert reference_pid(track, RACER).seconds <= lap.seconds


@pytest.mark.parametrize(
    ("name", "conditions"),
    [
        ("nurburgring", Conditions("racer", 12.0, "reverse", sensor_noise=0.05, command_delay=3)),
        ("simple", Conditions("racer", 12.0, laps=2)),
        ("simple", Conditions("planar", 3.0)),
        ("maze", Conditions("turtlebot", 0.3)),
    ],
)
def test_its_settings_drive_its_time_at_the_first_attempt(name, conditions):
    track = builtin_track(name)
    found = reference_pid(track, conditions)
    spec = found.spec
    assert (spec.sensor_noise, spec.command_delay) == (conditions.sensor_noise, conditions.command_delay)
    assert spec.agent.speed <= conditions.top_speed
    laps = drive_laps(Policy(spec, {}), track, direction=conditions.direction, laps=conditions.laps)
    assert (laps[-1].seconds, laps[-1].attempts) == (found.seconds, 1)


def test_the_search_repeats_and_serves_every_copy_of_a_track():
    first = reference_pid(shape("clover"), RACER)
    with refusing_slow_work():
        assert reference_pid(shape("clover"), RACER) == first
    for name in ARRAYS.held():
        ARRAYS.discard(name)
    assert reference_pid(shape("clover"), RACER) == first


def test_there_is_none_where_the_car_does_not_fit():
    assert reference_pid(Track.from_line(SHAPES["circle"], 0.1, 0.1, 0.11), RACER) is None


def test_the_speed_profile_of_a_wide_circle_is_a_sprint_and_then_top_speed():
    track = Track.from_line(200 * np.exp(2j * np.pi * np.arange(5000) / 5000), 1.5, 1.5, 0.11)
    # It takes 2.4 s and 14.4 m to reach 12 m/s.
    assert profile_seconds(track, VEHICLES["racer"]) == pytest.approx(
        2.4 + (400 * np.pi - 14.4) / 12, rel=1e-4
    )
