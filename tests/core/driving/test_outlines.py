"""Tracks with outlines, against plain geometry that tries every segment."""

import cv2
import numpy as np
import pytest
from matplotlib.path import Path

from harness.simulation import simulation
from redline.driving.episodes import project_on_track
from redline.driving.scene import Scene
from redline.driving.sensors.laser import LaserSensor
from redline.driving.step import post_step, sense
from redline.driving.tracks.arcs import trace_arcs
from redline.driving.tracks.builtin import builtin_track
from redline.driving.tracks.track import Track
from redline.driving.vehicles.contact import touches_wall
from redline.errors import FieldError
from redline.spec.experiment import parse_run

LIDAR = {"kind": "laser", "beams": 1080, "span_rad": 4.7, "ahead_m": 0}


def xy(places):
    return np.column_stack([places.real, places.imag])


def on_road(track, places):
    return sum(Path(xy(outline)).contains_points(xy(places)) for outline in track.outlines) % 2 == 1


def brute_ranges(track, origin, angles):
    starts, ends = ((points[:, None] - origin) * np.exp(-1j * angles) for points in track.segments)
    with np.errstate(all="ignore"):
        crossing = starts.real + (ends - starts).real * starts.imag / (starts - ends).imag
    return np.where((starts.imag * ends.imag <= 0) & (crossing > 0), crossing, np.inf).min(axis=0)


def laser_car(track, car="planar", **laser):
    keys = {"agent": {"kind": "ppo"}, "episode": {"wall_margin_m": 0}}
    return simulation(track, car=car, perception=LIDAR | laser, **keys)


def put(sim, place, yaw=0.0, cell=None):
    car = sim.state.car
    car.x, car.y, car.cos, car.sin = place.real, place.imag, np.cos(yaw), np.sin(yaw)
    if cell is not None:
        sim.state.episode.cell = sim.world.spans[0].first + cell
        sim.state.episode.direction = 1.0
    return project_on_track(sim.world, sim.state)


def poses(track, seed, count):
    rng = np.random.default_rng(seed)
    cells = rng.integers(len(track.line), size=count)
    places = track.line[cells] + rng.uniform(0, 1.3, count) * np.exp(2j * np.pi * rng.random(count))
    kept = on_road(track, places)
    return zip(places[kept], rng.uniform(-np.pi, np.pi, count), cells[kept], strict=False)


@pytest.mark.parametrize(("seed", "sectors", "range_m"), [(0, 21, 12), (1, 1080, 30), (2, 90, 3), (3, 7, 30)])
def test_the_laser_agrees_with_trying_every_segment(seed, sectors, range_m):
    track = builtin_track(f"small-{seed}")
    sim = laser_car(track, sectors=sectors, range_m=range_m)
    angles = -2.35 + LaserSensor(**LIDAR, sectors=sectors).sector_beams * 4.7 / 1079
    errors = []
    for place, yaw, cell in poses(track, seed, 20_000 // (sectors + 100)):
        put(sim, place, yaw, cell)
        sense(sim)
        errors.append(sim.readings[1:] - brute_ranges(track, place, yaw + angles).clip(0.08, range_m))
    assert len(errors) > 10
    assert np.abs(errors).max() < 0.002


@pytest.mark.parametrize(("seed", "car"), [(4, "planar"), (5, "planar"), (6, "turtlebot")])
def test_contact_agrees_with_points_along_every_wall(seed, car):
    track = builtin_track(f"small-{seed}")
    sim = laser_car(track, car)
    body = sim.world.vehicle
    starts, ends = track.segments
    answers = []
    for place, yaw, cell in poses(track, seed, 1000):
        near = np.abs(starts - place) < np.abs(ends - starts) + 1
        seen = (np.linspace(starts[near], ends[near], 2000) - place) * np.exp(-1j * yaw)
        box = np.maximum(np.abs(seen.real) - body.half_length, np.abs(seen.imag) - body.half_width)
        gap = (np.abs(seen) - body.half_width if body["round"] else box).min(initial=1)
        if abs(gap) > 0.003:
            put(sim, place, yaw, cell)
            assert touches_wall(sim.world.cells, body, sim.state) == (gap < 0)
            answers.append(gap < 0)
    assert 0.05 < np.mean(answers) < 0.9


def paperclip(divider_from):
    """Two straights 0.6 m apart, from x = 0 to 12, with a wall between them that stops short of both ends."""
    line = trace_arcs(-0.3j, 0.0, np.array([12, 0.3 * np.pi] * 2), np.array([0, np.pi] * 2))
    outer = np.array([-2 - 2j, 14 - 2j, 14 + 2j, -2 + 2j])
    inner = np.array([divider_from - 0.02j, divider_from + 0.02j, 8 + 0.02j, 8 - 0.02j])
    return Track.from_line(line, 1.7, 0.28, 0.1, [outer, inner])


def test_a_car_that_cuts_across_a_bay_keeps_its_progress():
    track = paperclip(4)
    sim = laser_car(track)
    put(sim, 6 - 1j, cell=24)
    lap = np.array([6 - 1j, 8.5 - 1j, 8.5 + 1j, 3.5 + 1j, 3.5 - 1j, 6 - 1j])
    moves = [put(sim, place) for place in np.interp(np.linspace(0, 5, 200), range(6), lap)]
    assert min(moves) > -1e-6
    assert sum(moves) == pytest.approx(track.length_m)


def test_progress_never_leaps_a_wall():
    base = paperclip(4)
    # The car's own line is now further from it than the line behind the wall.
    track = Track(base.points, 0.1, (base.outlines[0], base.outlines[1] + 0.2j))
    sim = laser_car(track)
    put(sim, 5 - 0.3j, cell=20)
    assert sum(put(sim, x + 0.1j) for x in np.linspace(5, 7.9, 30)) == pytest.approx(2.9, abs=0.01)


@pytest.mark.parametrize(("speed", "touches"), [(10.0, False), (20.0, True)])
def test_jumping_a_thin_wall_is_touching_it(speed, touches):
    sim = laser_car(paperclip(4))
    put(sim, 6 + 0.7j, np.pi / 2, cell=24)
    sim.state.car.v = speed
    assert touches_wall(sim.world.cells, sim.world.vehicle, sim.state) == touches


@pytest.mark.parametrize("seed", range(12))
def test_small_tracks_can_be_lapped_close_to_either_wall(seed):
    track = builtin_track(f"small-{seed}")
    assert 60 <= track.length_m <= 250
    assert track.narrowest_m >= 0.6
    sim = laser_car(track)
    road = np.zeros((2000, 2000), np.uint8)
    cv2.fillPoly(road, [np.rint(xy(outline) / 0.05).astype("i4") for outline in track.outlines], 1)
    # The two ways round that a car of this width has along the walls.
    clear = (cv2.distanceTransform(road, cv2.DIST_L2, 5) > 0.25 / 0.05).view(np.uint8)
    contours = cv2.findContours(clear, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    for contour in sorted(contours, key=len)[-2:]:
        path = 0.05 * contour[::4, 0] @ [1, 1j]
        put(sim, path[-1], cell=np.abs(track.line - path[-1]).argmin())
        moves = np.array([put(sim, place) for place in path])
        assert abs(moves.sum()) == pytest.approx(track.length_m)
        assert (moves * np.sign(moves.sum())).min() > -0.3


def test_outlines_are_stored_and_hashed_with_the_track():
    track = builtin_track("small-1")
    scene = Scene(track, laser=True, scanner=LaserSensor(**LIDAR))
    sent = Scene.from_bytes(scene.to_bytes())
    assert Track.from_bytes(track.to_bytes()).sha256 == sent.track.sha256 == track.sha256
    assert sent.scanner == scene.scanner
    assert Track(track.points, track.stripe_m).sha256 != track.sha256


def test_the_default_laser_reads_the_middle_of_each_sector():
    for sectors in range(2, 181):
        middles = (2 * np.arange(sectors) + 1) * 180 // (2 * sectors)
        assert (LaserSensor(sectors=sectors).sector_beams == middles).all()


def test_focus_crowds_the_sectors_ahead_within_their_view():
    laser = LaserSensor(**LIDAR, sectors=20, view_rad=3.2, focus=0.6)
    angles = laser.angles[laser.sector_beams]
    assert angles == pytest.approx(-angles[::-1], abs=0.005)
    assert 1.4 < angles[-1] < 1.6
    assert np.diff(angles)[9] < np.diff(angles)[0] / 3


def test_noise_in_metres_needs_no_sensor_noise():
    sim = laser_car(paperclip(4), sectors=1080, range_m=30, noise_m=0.02)
    put(sim, 6 - 1j, cell=24)
    sense(sim)
    exact = sim.readings.copy()
    post_step(sim, True, 0.0)
    assert (sim.readings - exact)[1:].std() == pytest.approx(0.02, rel=0.1)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"sectors": 8}, "sectors: should be at most 7 for a table"),
        ({"beams": 4}, "sectors: should each have a beam"),
        ({"view_rad": 4}, "view_rad: should be at most `span_rad`"),
        ({"ahead_m": 0.6}, "ahead_m: should be on the car"),
    ],
)
def test_laser_keys_that_cannot_be_honoured_are_refused(keys, message):
    with pytest.raises(FieldError, match=message):
        parse_run({"perception": {"kind": "laser", **keys}})
