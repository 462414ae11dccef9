"""From a file's outline to a track that a car can drive, with each repair listed."""

import math

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import maximum_filter1d, minimum_filter1d, uniform_filter1d

from redline.errors import UserError
from redline.limits import MAX_TRACK_M
from redline.npy import is_npy
from redline.spec.options import ImportOptions
from redline.tracks import DEFAULT_STRIPE_M
from redline.tracks.array_file import read_array
from redline.tracks.table_file import Outline, read_table
from redline.tracks.track import SPACING_M, Floats, Points, Track, chords, turns

MIN_POINTS = 8
MIN_WALL_M = 0.6
MAX_WALL_M = 50.0
MIN_RADIUS_M = 1.0
DEFAULT_WALL_M = 1.5
# How far rounding a corner may move the line, as a share of the distance to the nearest wall.
_MOST_ROUNDING = 0.5
# An inner wall further from the line than the corner's radius would fold over itself.
_WALL_PER_RADIUS = 0.9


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


def _even_out(line: Points, widths: Floats) -> tuple[Points, Floats]:
    """Points `SPACING_M` apart on the same loop."""
    steps = np.abs(chords(line))
    marks = np.r_[0, np.cumsum(steps)]
    closed = np.r_[line, line[0]]
    # A long step among short ones is a straight, which a spline would bow without points along it.
    pieces = np.ceil(
        steps / (2.5 * np.minimum.reduce([np.roll(steps, 1), steps, np.roll(steps, -1)]).clip(0.2))
    )
    knots = np.interp(np.arange(pieces.sum() + 1), np.r_[0, np.cumsum(pieces)], marks)
    fine = np.linspace(0, marks[-1], max(round(4 * marks[-1] / SPACING_M), 32))
    curve = CubicSpline(knots, np.interp(knots, marks, closed), bc_type="periodic")
    dense = curve(fine)
    along = np.r_[0, np.cumsum(np.abs(np.diff(dense)))]
    wanted = np.linspace(0, along[-1], max(round(along[-1] / SPACING_M), MIN_POINTS), endpoint=False)
    at = np.interp(wanted, along, fine)
    return np.interp(wanted, along, dense), np.column_stack(
        [np.interp(at, marks, np.r_[side, side[0]]) for side in widths.T]
    )


def _curvature(line: Points) -> Floats:
    steps = np.abs(chords(line))
    return np.asarray(2 * turns(line) / (steps + np.roll(steps, 1)))


def _round_corners(line: Points, most_m: float) -> Points | None:
    """Ease the corners that are too tight. None if that would move the line more than `most_m`."""
    eased = line.copy()
    for _ in range(400):
        tight = np.abs(_curvature(eased)) > 1 / MIN_RADIUS_M
        if not tight.any():
            return eased
        near = np.flatnonzero(maximum_filter1d(tight, 7, mode="wrap"))
        eased[near] += 0.25 * (eased[near - 1] + eased[(near + 1) % len(line)] - 2 * eased[near])
        if np.abs(eased[near] - line[near]).max() > most_m:
            break
    return None


def _unfold_walls(line: Points, widths: Floats) -> Floats:
    inward = np.column_stack([-_curvature(line), _curvature(line)])
    room = np.minimum(_WALL_PER_RADIUS / inward.clip(1e-9), widths.max())
    gradual = uniform_filter1d(minimum_filter1d(room, 13, axis=0, mode="wrap"), 13, axis=0, mode="wrap")
    return np.asarray(np.minimum(widths, gradual + 1e-9))


class _TooSmallError(UserError):
    def __init__(self, problem: str, scale: float) -> None:
        super().__init__(problem)
        self.scale = math.ceil(10 * scale) / 10


def build_track(
    outline: Outline, scale: float = 1.0, stripe_m: float = DEFAULT_STRIPE_M
) -> tuple[Track, list[str]]:
    repairs: list[str] = []
    distinct = _distinct(outline, repairs)
    points = distinct.points.clip(-1e100, 1e100) * scale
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

    steps = np.abs(chords(line))
    if np.abs(steps / SPACING_M - 1).max() > 0.05:
        repairs.append(f"resampled from points {np.median(steps):.2f} m apart to {SPACING_M} m")
        line, widths = _even_out(line, widths)
    tightness = MIN_RADIUS_M * np.abs(_curvature(line)).max()
    fitting_scale = scale * max(MIN_WALL_M / widths.min(), tightness)
    if widths.min() < MIN_WALL_M:
        problem = f"a wall is {widths.min():.2f} m from the line, and it needs {MIN_WALL_M} m"
        raise _TooSmallError(f"too narrow for the car: {problem}", fitting_scale)
    if tightness > 1.05:
        eased = _round_corners(line, _MOST_ROUNDING * widths.min())
        if eased is None:
            radius = MIN_RADIUS_M / tightness
            problem = (
                f"too tight for the car: a corner's radius is {radius:.2f} m, and it needs {MIN_RADIUS_M} m"
            )
            raise _TooSmallError(problem, fitting_scale)
        repairs.append(
            f"rounded sharp corners, moving the line by at most {np.abs(eased - line).max():.2f} m"
        )
        line, widths = _even_out(eased, widths)
    unfolded = _unfold_walls(line, widths)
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
