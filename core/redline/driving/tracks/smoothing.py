"""Evening out a loop's points, and easing its corners and walls."""

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import maximum_filter1d, minimum_filter1d, uniform_filter1d

from redline.driving.tracks import MIN_POINTS
from redline.driving.tracks.track import SPACING_M, Floats, Points, chords, turns

# An inner wall further from the line than the corner's radius would fold over itself.
WALL_PER_RADIUS = 0.9


def even_out(line: Points, widths: Floats) -> tuple[Points, Floats]:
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


def curvature(line: Points) -> Floats:
    steps = np.abs(chords(line))
    return np.asarray(2 * turns(line) / (steps + np.roll(steps, 1)))


def round_corners(line: Points, radius_m: float, most_m: float) -> Points | None:
    """Ease the corners tighter than `radius_m`. None if that would move the line more than `most_m`."""
    eased = line.copy()
    for _ in range(400):
        tight = np.abs(curvature(eased)) > 1 / radius_m
        if not tight.any():
            return eased
        near = np.flatnonzero(maximum_filter1d(tight, 7, mode="wrap"))
        eased[near] += 0.25 * (eased[near - 1] + eased[(near + 1) % len(line)] - 2 * eased[near])
        if np.abs(eased[near] - line[near]).max() > most_m:
            break
    return None


def unfold_walls(line: Points, widths: Floats) -> Floats:
    inward = np.column_stack([-curvature(line), curvature(line)])
    room = np.minimum(WALL_PER_RADIUS / inward.clip(1e-9), widths.max())
    gradual = uniform_filter1d(minimum_filter1d(room, 13, axis=0, mode="wrap"), 13, axis=0, mode="wrap")
    return np.asarray(np.minimum(widths, gradual + 1e-9))
