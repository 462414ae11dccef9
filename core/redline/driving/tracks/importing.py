"""From a file's outline to a track that a car can drive, with each repair listed."""

import math

import numpy as np

from redline.driving.tracks import MIN_POINTS, MIN_RADIUS_M
from redline.driving.tracks.array_file import read_array
from redline.driving.tracks.mistaken import refuse_cones, refuse_degrees
from redline.driving.tracks.table_file import Outline, read_table
from redline.driving.tracks.track import SPACING_M, Points, Track, chords, turns
from redline.errors import UserError
from redline.formats.npy import is_npy
from redline.spec.limits import DEFAULT_STRIPE_M, MAX_TRACK_M
from redline.spec.options import ImportOptions

MIN_WALL_M = 0.6
MAX_WALL_M = 50.0
DEFAULT_WALL_M = 1.5
# How far rounding a corner may move the line, as a share of the distance to the nearest wall.
_MOST_ROUNDING = 0.5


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


class _TooSmallError(UserError):
    def __init__(self, problem: str, scale: float) -> None:
        super().__init__(problem)
        self.scale = math.ceil(10 * scale) / 10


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
    from redline.driving.tracks.smoothing import curvature, even_out, round_corners, unfold_walls

    steps = np.abs(chords(line))
    if np.abs(steps / SPACING_M - 1).max() > 0.05:
        repairs.append(f"resampled from points {np.median(steps):.2f} m apart to {SPACING_M} m")
        line, widths = even_out(line, widths)
    tightness = MIN_RADIUS_M * np.abs(curvature(line)).max()
    fitting_scale = scale * max(MIN_WALL_M / widths.min(), tightness)
    if widths.min() < MIN_WALL_M:
        problem = f"a wall is {widths.min():.2f} m from the line, and it needs {MIN_WALL_M} m"
        raise _TooSmallError(f"too narrow for the car: {problem}", fitting_scale)
    if tightness > 1.05:
        eased = round_corners(line, _MOST_ROUNDING * widths.min())
        if eased is None:
            radius = MIN_RADIUS_M / tightness
            problem = (
                f"too tight for the car: a corner's radius is {radius:.2f} m, and it needs {MIN_RADIUS_M} m"
            )
            raise _TooSmallError(problem, fitting_scale)
        repairs.append(
            f"rounded sharp corners, moving the line by at most {np.abs(eased - line).max():.2f} m"
        )
        line, widths = even_out(eased, widths)
    unfolded = unfold_walls(line, widths)
    if (narrowed := (widths - unfolded).max()) > 0.001:
        repairs.append(f"moved the inner wall of tight corners toward the line by at most {narrowed:.2f} m")
        widths = unfolded
    return Track.from_line(line, widths[:, 0], widths[:, 1], stripe_m), repairs


def _fitting_scale(outline: Outline, scale: float) -> float | None:
    """Tried and not only reckoned, since a larger track shows corners that a small one blurs."""
    for _ in range(8):
        try:
            build_track(outline, scale)
        except _TooSmallError as error:
            scale = max(error.scale, round(scale + 0.1, 1))
        except UserError:
            break
        else:
            return scale
    return None


def import_track(data: bytes, options: ImportOptions) -> tuple[Track, list[str]]:
    outline = read_array(data) if is_npy(data) else read_table(data)
    try:
        return build_track(outline, options.scale, options.stripe_m)
    except _TooSmallError as error:
        scale = _fitting_scale(outline, error.scale)
        raise UserError(
            f"{error}; {f'a scale of {scale:g} would fit' if scale else 'no scale fits'}"
        ) from None
