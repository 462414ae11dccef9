"""Importing ROS occupancy maps."""

import cv2
import numpy as np
import pytest

from harness.inputs import SHAPES, outline_csv, ring_picture, write_map
from redline.driving.tracks.builtin import builtin_track
from redline.driving.tracks.importing import import_track
from redline.driving.tracks.map_file import bundle_map
from redline.driving.tracks.outlines import area, filled
from redline.driving.tracks.table_file import track_csv
from redline.errors import UserError
from redline.spec.options import ImportOptions
from tests.support import shared_data

RING = ring_picture()


def imported(path, **options):
    return import_track(bundle_map(path), ImportOptions(name="a", **options))[0]


def drawn_with(shape, *arguments, picture=RING):
    return shape(picture.copy(), *arguments)


_WHITE = np.full_like(RING, 255)
THIN_WALLS = cv2.circle(drawn_with(cv2.circle, (120, 120), 101, 0, picture=_WHITE), (120, 120), 60, 0)


@pytest.mark.parametrize(
    ("picture", "keys"),
    [
        (RING, {}),
        (RING, {"image": "ring.pgm"}),
        (255 - RING, {"negate": 1}),
        (np.dstack([RING] * 3), {}),
        (RING.astype("u2") * 257, {}),
        (np.maximum(RING, 205), {}),
        (RING // 3 * 2, {"free_thresh": 0.4}),
        (THIN_WALLS, {}),
    ],
    ids=["png", "pgm", "negated", "colour", "16 bits", "unknown", "threshold", "thin walls"],
)
def test_a_ring_is_found_however_it_is_saved(tmp_path, picture, keys):
    track = imported(write_map(tmp_path, picture, **keys))
    assert track.length_m == pytest.approx(8 * np.pi, rel=0.01)
    assert [np.abs(outline).mean() for outline in track.outlines] == pytest.approx([5, 3], abs=0.03)


def test_the_origin_and_its_yaw_place_the_picture(tmp_path):
    taller = np.pad(RING, ((40, 0), (20, 0)))
    track = imported(write_map(tmp_path, taller, origin=[100, 50, np.pi / 2]))
    assert track.line.mean() == pytest.approx(100 + 50j + (7 + 6j) * 1j, abs=0.02)


@pytest.mark.parametrize(("direction", "heading"), [("clockwise", -1), ("anticlockwise", 1), (None, 1)])
def test_the_start_and_direction_are_chosen(tmp_path, direction, heading):
    track = imported(write_map(tmp_path, RING), start=(0, -4.5), direction=direction)
    assert (track.line[0], track.tangents[0]) == pytest.approx((-4j, heading), abs=0.06)


def test_an_obstacle_stays_and_the_line_passes_it(tmp_path):
    track = imported(write_map(tmp_path, drawn_with(cv2.circle, (195, 120), 3, 0, -1)))
    assert len(track.outlines) == 3
    assert track.line.real.max() == pytest.approx(4.45, abs=0.1)


@pytest.mark.parametrize("seed", range(4))
def test_a_picture_of_a_track_gives_the_track(tmp_path, seed):
    track = builtin_track(f"small-{seed}")
    picture = 255 * filled(track.outlines, 0.04, (2500, 2500))[::-1]
    again = imported(write_map(tmp_path, picture, resolution=0.04, origin=[0, 0, 0]))
    assert again.length_m == pytest.approx(track.length_m, rel=0.01)
    assert sum(map(area, again.outlines)) == pytest.approx(sum(map(area, track.outlines)), rel=0.04)


def test_an_export_keeps_the_walls():
    track = builtin_track("small-2")
    assert import_track(track_csv(track).encode(), ImportOptions(name="a"))[0].sha256 == track.sha256


@pytest.mark.parametrize(
    ("picture", "keys", "options", "message"),
    [
        (drawn_with(cv2.line, (120, 120), (0, 0), 0), {}, {}, "no loop.*blocked road"),
        (drawn_with(cv2.line, (0, 120), (30, 120), 255, 5, picture=THIN_WALLS), {}, {}, "no loop.*gap"),
        (drawn_with(cv2.circle, (120, 120), 70, 254, -1), {}, {}, "no loop"),
        (0 * RING, {}, {}, "none of it is free"),
        (drawn_with(cv2.line, (40, 120), (200, 120), 254, 20), {}, {}, "more than one loop"),
        (RING, {"resolution": 0}, {}, "`resolution`"),
        (RING, {"mode": "raw"}, {}, "`mode`"),
        (RING, {"origin": "[1, 2"}, {}, "not valid YAML"),
        (RING, {}, {"start": (0, 0)}, "start: is not on the road"),
        (RING, {}, {"scale": 0.1}, "no loop|too narrow"),
    ],
    ids=["blocked", "leak", "room", "black", "fork", "resolution", "raw", "yaml", "start", "tiny"],
)
def test_refusals_name_the_cause(tmp_path, picture, keys, options, message):
    with pytest.raises(UserError, match=message):
        imported(write_map(tmp_path, picture, **keys), **options)


def test_a_table_refuses_a_maps_options():
    with pytest.raises(UserError, match="direction: is for a map"):
        import_track(outline_csv(SHAPES["circle"]).encode(), ImportOptions(name="a", direction="clockwise"))


@pytest.mark.parametrize("name", ["aut", "esp", "gbr", "mco"])
def test_real_maps_are_as_long_as_their_published_lines(name):
    line = np.loadtxt(shared_data(f"maps/{name}_centerline.csv"), delimiter=",")[:, :2] @ [1, 1j]
    length = np.abs(line - np.roll(line, 1)).sum()
    assert imported(shared_data(f"maps/{name}.yaml")).length_m == pytest.approx(length, rel=0.01)
