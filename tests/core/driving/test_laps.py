import numpy as np
import pytest

from redline.driving.tracks.builtin import builtin_track
from tests.support import drive_laps, shape, trained

PID = trained(agent={"kind": "pid"})


@pytest.mark.parametrize("direction", ["forward", "reverse"])
def test_each_lap_of_a_circle_takes_its_length_over_the_speed(direction):
    laps = drive_laps(PID, shape("circle"), direction=direction, laps=3)
    assert [lap.lap for lap in laps] == [1, 2, 3]
    assert [lap.seconds for lap in laps] == pytest.approx([2 * np.pi * 20 / 3] * 3, rel=0.005)
    assert all(lap.max_deviation_m < 0.1 and lap.mean_speed_m_s == 3 for lap in laps)


def test_a_crossing_is_no_short_cut():
    track = shape("eight")
    assert drive_laps(PID, track)[0].seconds == pytest.approx(track.length_m / 3, rel=0.01)


def test_a_failed_lap_says_how_far_it_came_and_why():
    blind = trained(agent={"kind": "pid", "proportional": 0, "derivative": 0})
    (lap,) = drive_laps(blind, builtin_track("simple"), laps=2)
    assert (lap.completed, lap.seconds, lap.attempts) == (False, None, 3)
    assert lap.ended in ("wall", "line_lost")
    assert 0 < lap.percent < 50
