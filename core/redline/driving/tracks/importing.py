"""From a file's outline to a track, with each repair listed."""

import re
from collections.abc import Sequence

import numpy as np

from redline.driving.tracks import MIN_POINTS, MIN_RADIUS_M
from redline.driving.tracks.array_file import read_array
from redline.driving.tracks.map_file import is_bundle, read_map
from redline.driving.tracks.mistaken import refuse_cones, refuse_degrees
from redline.driving.tracks.table_file import Outline, read_table, read_walls
from redline.driving.tracks.track import SPACING_M, Floats, Points, Track, chords, turns
from redline.errors import FieldError, UserError
from redline.formats.npy import is_npy
from redline.spec.limits import DEFAULT_STRIPE_M, MAX_TRACK_M
from redline.spec.options import ImportOptions

# Half the distance between points, so that a line this far from its walls cannot cross one.
MIN_WALL_M = SPACING_M / 2
MAX_WALL_M = 50.0
DEFAULT_WALL_M = 1.5
# How far rounding a corner may move the line, as a share of the distance to the nearest wall.
_MOST_ROUNDING = 0.5
_WIDE_M = 0.6
_RADIUS_SHARES = np.array([1.0, 0.8, 0.6, 0.45, 0.3])


def _distinct(outline: Outline, repairs: list[str]) -> Outline:
    points = outline.points
    keep = np.ones(len(points), bool)
    keep[1:] = np.abs(np.diff(points[:, :2], axis=0)).max(axis=1) > 1e-6
    if not keep.all():
        repairs.append(f"dropped {np.count_nonzero(~keep)} point(s) that repeat the one before")
    kept = np.flatnonzero(keep)
    if len(kept) > 1 and np.abs(points[kept[-1], :2] - points[0, :2]).max() <= 1e-6:
        repairs.append("dropped the last point, which repeats the first")
        kept = kept[:-1]
    if len(kept) < MIN_POINTS:
        raise UserError(f"a track needs at least {MIN_POINTS} different points, and this has {len(kept)}")
    return Outline(points[kept], [outline.lines[index] for index in kept], outline.counted_in)


def _check_loop(line: Points, outline: Outline, *, repeats_first: bool) -> None:
    steps = np.abs(chords(line))
    if not steps.sum() <= MAX_TRACK_M:
        raise UserError(
            f"the track is {steps.sum() / 1000:,.4g} km long, and the limit is {MAX_TRACK_M / 1000:.0f} km"
        )
    if not repeats_first and steps[-1] > max(2 * steps[:-1].max(), 0.005 * steps.sum()):
        raise UserError(
            f"{outline.place(-1)}: not a loop; the last point is {steps[-1]:.2f} m from the first"
        )
    sharpest = np.abs(turns(line)).argmax()
    if abs(turns(line)[sharpest]) > np.radians(150):
        raise UserError(
            f"{outline.place(sharpest)}: the path doubles back; points should be in driving order"
        )


def _check_width(narrowest_m: float, place: complex | None = None) -> None:
    if narrowest_m < MIN_WALL_M:
        where = "" if place is None else f" near {place.real:.2f}, {place.imag:.2f}"
        raise UserError(
            f"too narrow for any car: a wall is {narrowest_m:.2f} m from the line{where}, "
            f"and the limit is {MIN_WALL_M} m"
        )


def _rounded(line: Points, widths: Floats, repairs: list[str]) -> tuple[Points, Floats]:
    """With its corners eased to the largest of a few radii that moves the line little enough."""
    from redline.driving.tracks.smoothing import WALL_PER_RADIUS, curvature, even_out, round_corners

    tightest = 1 / np.abs(curvature(line)).max()
    # A narrow track is for a small car, and needs only that its inner wall does not fold.
    largest = MIN_RADIUS_M if widths.min() >= _WIDE_M else widths.min() / WALL_PER_RADIUS
    for radius in largest * _RADIUS_SHARES:
        if radius / tightest <= 1.05:
            return line, widths
        if (eased := round_corners(line, radius, _MOST_ROUNDING * widths.min())) is not None:
            moved = np.abs(eased - line).max()
            repairs.append(f"rounded sharp corners, moving the line by at most {moved:.2f} m")
            return even_out(eased, widths)
    raise UserError(
        f"a corner's radius is {tightest:.2f} m, too tight for walls beside it; try a larger scale"
    )


def build_track(
    outline: Outline, scale: float = 1.0, stripe_m: float = DEFAULT_STRIPE_M
) -> tuple[Track, list[str]]:
    repairs: list[str] = []
    refuse_degrees(outline.points)
    distinct = _distinct(outline, repairs)
    points = distinct.points.clip(-1e100, 1e100)
    refuse_cones(points, scale)
    points *= scale
    line = points[:, 0] + 1j * points[:, 1]
    _check_loop(line, distinct, repeats_first=bool((outline.points[0, :2] == outline.points[-1, :2]).all()))
    widths = points[:, 2:]
    if not widths.size:
        widths = np.full((len(line), 2), DEFAULT_WALL_M)
        repairs.append(f"the file has no widths, so the walls stand {DEFAULT_WALL_M} m from the line")
    wrong = np.flatnonzero(((widths <= 0) | (widths > MAX_WALL_M)).any(axis=1))
    if len(wrong):
        raise UserError(
            f"{distinct.place(wrong[0])}: widths should be above 0 and at most {MAX_WALL_M:.0f} m"
        )

    # scipy is slow to import, and a file refused above need not wait for it.
    from redline.driving.tracks.smoothing import even_out, unfold_walls

    steps = np.abs(chords(line))
    if np.abs(steps / SPACING_M - 1).max() > 0.05:
        repairs.append(f"resampled from points {np.median(steps):.2f} m apart to {SPACING_M} m")
        line, widths = even_out(line, widths)
    _check_width(widths.min())
    line, widths = _rounded(line, widths, repairs)
    unfolded = unfold_walls(line, widths)
    if (narrowed := (widths - unfolded).max()) > 0.001:
        repairs.append(f"moved the inner wall of tight corners toward the line by at most {narrowed:.2f} m")
        widths = unfolded
    return Track.from_line(line, widths[:, 0], widths[:, 1], stripe_m), repairs


def _with_walls(outline: Outline, walls: Sequence[Points], options: ImportOptions) -> Track:
    from redline.driving.tracks.outlines import area, check_size, measured_track, outlined_track

    line = (outline.points[:, 0] + 1j * outline.points[:, 1]).clip(-1e100, 1e100) * options.scale
    if len(line) < MIN_POINTS or not chords(line).all():
        raise UserError(f"a track needs at least {MIN_POINTS} points, each different from the one before")
    _check_loop(line, outline, repeats_first=False)
    walls = [(wall * options.scale).round(5) for wall in walls]
    if any(len(wall) < 3 or not chords(wall).all() for wall in walls):
        raise UserError("a wall needs at least 3 points, each different from the one before")
    check_size(walls)
    if area(walls[0]) <= 0 or any(area(wall) > 0.1 for wall in walls[1:]):
        raise UserError("the first wall should run anticlockwise round the road, and the others clockwise")
    if abs(np.median(np.abs(chords(line))) / SPACING_M - 1) > 0.05:
        return outlined_track(line, line[0], walls, options.stripe_m)
    return measured_track(line, walls, options.stripe_m)


def _read(data: bytes, options: ImportOptions) -> tuple[Track, list[str]]:
    if is_bundle(data):
        from redline.driving.tracks.map_loop import track_from_map

        return track_from_map(read_map(data), options)
    if re.search(rb"\A\x89PNG|\AP[25]\s|^resolution *:", data[:2000], re.MULTILINE):
        raise UserError(
            "a map is a YAML file and a picture: give the command its .yaml, or send a ZIP of both"
        )
    for key in ("start", "direction"):
        if getattr(options, key):
            raise FieldError(key, "is for a map; a table starts at its first row and runs in their order")
    if is_npy(data):
        return build_track(read_array(data), options.scale, options.stripe_m)
    if walls := read_walls(data):
        return _with_walls(read_table(data), walls, options), []
    return build_track(read_table(data), options.scale, options.stripe_m)


def import_track(data: bytes, options: ImportOptions) -> tuple[Track, list[str]]:
    track, repairs = _read(data, options)
    if track.outlines:
        _check_width(track.narrowest_m, track.line[track.points[:, 2:].min(axis=1).argmin()])
    return track, repairs
