"""Follow-the-gap, and pure pursuit on its optimised line."""

import numpy as np
import pytest

from harness.simulation import drive_laps, trained
from redline.driving.race_line import race_line, speed_profile
from redline.driving.tracks.builtin import builtin_track
from redline.driving.tracks.track import chords, turns
from redline.errors import FieldError
from redline.spec.experiment import parse_run


@pytest.mark.parametrize("direction", ["forward", "reverse"])
@pytest.mark.parametrize("kind", ["follow_the_gap", "pure_pursuit"])
@pytest.mark.parametrize(
    ("car", "track"), [("f1tenth", "small-7"), ("planar", "simple"), ("turtlebot", "maze")]
)
def test_each_laps_with_its_defaults(car, track, kind, direction):
    (lap,) = drive_laps(trained(car=car, agent={"kind": kind}), builtin_track(track), direction=direction)
    assert lap.completed


def test_the_race_line_stays_within_its_bounds_and_bends_less():
    def bending(line):
        return (turns(line) ** 2 / np.abs(chords(line))).sum()

    track = builtin_track("small-3")
    normals = 1j * track.tangents
    line = race_line(track.line, normals, track.right_m - 0.4, track.left_m - 0.4)
    offsets = ((line - track.line) / normals).real
    assert (offsets <= track.left_m - 0.4).all() and (-offsets <= track.right_m - 0.4).all()
    assert bending(line) < 0.7 * bending(track.line)


def test_a_circles_speed_is_what_its_grip_allows():
    circle = 5 * np.exp(2j * np.pi * np.arange(200) / 200)
    assert speed_profile(circle, 20, 7) == pytest.approx(np.sqrt(35), rel=1e-3)


def test_results_say_which_driver_sees_its_pose():
    assert parse_run({"agent": {"kind": "pure_pursuit"}}).model_dump()["agent"]["sees_pose"]


def test_the_gap_follower_refuses_a_camera():
    with pytest.raises(FieldError, match=r"perception\.kind: should be laser"):
        parse_run({"agent": {"kind": "follow_the_gap"}, "perception": {"kind": "line"}})
