"""A line of least curvature round a track, and the speeds that a given grip allows on it."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from redline.driving.tracks.track import Floats, Points, chords, turns

# Of the radius of the centre line's bend, how far inside it a point may move before neighbours cross.
_INSIDE_SHARE = 0.8
_REFITS = 3


def race_line(centre: Points, normals: Points, right_m: Floats, left_m: Floats) -> Points:
    """A point on each left normal, at most `right_m` to the right and `left_m` to the left."""
    count = len(centre)
    bends = turns(centre) / np.abs(chords(centre))
    high = np.minimum(left_m, _INSIDE_SHARE / bends.clip(1e-9))
    low = np.minimum(-np.minimum(right_m, _INSIDE_SHARE / (-bends).clip(1e-9)), high - 1e-6)
    forward = sparse.eye_array(count, k=1) + sparse.eye_array(count, k=1 - count) - sparse.eye_array(count)
    line = centre
    for _ in range(_REFITS):
        # Curvature is linear in the offsets for as long as the spacing and the headings are held.
        lengths = np.abs(chords(line))
        spans = (lengths + np.roll(lengths, 1)) / 2
        tangents = np.roll(line, -1) - np.roll(line, 1)
        across = 1j * tangents.conj() / np.abs(tangents) / np.sqrt(spans)
        turning = sparse.diags_array(across) @ forward.T @ sparse.diags_array(1 / lengths) @ forward
        moves = (turning @ sparse.diags_array(normals)).real
        line = centre + normals * _bounded_least_squares(moves, -(turning @ centre).real, low, high)
    return line


def _bounded_least_squares(matrix: sparse.sparray, target: Floats, low: Floats, high: Floats) -> Floats:
    """By an interior point method, whose few banded solves are far quicker than iterating on the matrix."""
    normal, pull = (matrix.T @ matrix).tocsc(), matrix.T @ target
    at = (low + high) / 2
    for barrier in np.geomspace(1e-2, 1e-7, 40):
        below, above = at - low, high - at
        gradient = normal @ at - pull - barrier * (1 / below - 1 / above)
        step = -spsolve(
            normal + sparse.diags_array(barrier * (below**-2 + above**-2), format="csc"), gradient
        )
        at = at + step * min(1.0, 0.9 / max((step / above).max(), (-step / below).max(), 1e-9))
    return np.asarray(at)


def speed_profile(line: Points, top_speed: float, grip: float) -> Floats:
    """Cornering and braking share `grip`, in m/s². The car's own motor limits its speeding up."""
    lengths = np.abs(chords(line))
    curvatures = (2 * np.abs(turns(line)) / (lengths + np.roll(lengths, 1))).clip(1e-9)
    squares = np.minimum(top_speed**2, grip / curvatures)
    for index in [*reversed(range(len(line)))] * 2:
        after = squares[(index + 1) % len(line)]
        braking = np.sqrt(max(grip**2 - (after * curvatures[index]) ** 2, 0.0))
        squares[index] = min(squares[index], after + 2 * braking * lengths[index])
    return np.asarray(np.sqrt(squares))
