"""A track's road, stripe and walls as triangle meshes, in short pieces that the renderer can cull."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.spatial import KDTree

from redline.compiled import Array
from redline.sim.course import REACH_CELLS
from redline.sim.render import WALL_HEIGHT_M
from redline.tracks.track import Points, Track

_PIECE_POINTS = 160
# A point is left out if that moves no edge by more than this: a tenth of a pixel in row 110.
_TOLERANCE_M = 1e-4
_ROAD_BELOW_M = 0.004
_TEXTURE_M = 2.0
_BARRIER_GAP_M = 0.06
_BARRIER_DEPTH_M = 0.3


@dataclass(frozen=True)
class Ribbon:
    """A band of quadrilaterals between two rows of x, y, z. It faces whoever has `left` on their left."""

    left: Array
    right: Array


def _at_height(line: Points, z: float) -> Array:
    return np.column_stack([line.real, line.imag, np.full(len(line), z)])


def _needed(edges: Points, first: int, last: int, tolerance: float = _TOLERANCE_M) -> list[int]:
    """Douglas and Peucker's simplification of several lines at once, less the last point."""
    if last - first < 2:
        return [first]
    chord = edges[:, last, None] - edges[:, first, None]
    strays = np.abs(((edges[:, first:last] - edges[:, first, None]) * chord.conj()).imag / np.abs(chord)).max(
        axis=0
    )
    worst = first + int(strays.argmax())
    if strays.max() <= tolerance:
        return [first]
    return _needed(edges, first, worst, tolerance) + _needed(edges, worst, last, tolerance)


def _simplified(edges: Points, tolerance: float = _TOLERANCE_M) -> Points:
    return edges[:, [*_needed(edges, 0, edges.shape[1] - 1, tolerance), -1]]


def _on_other_road(track: Track, wall: Points) -> Array:
    """Where a track crosses itself, these points of a wall would stand on the road."""
    count = len(wall)
    _, nearest = KDTree(track.points[:, :2]).query(np.column_stack([wall.real, wall.imag]))
    apart = np.abs(nearest - np.arange(count))
    left = ((wall - track.line[nearest]) * track.tangents[nearest].conj()).imag
    inside = (left < track.left_m[nearest] - 0.01) & (-left < track.right_m[nearest] - 0.01)
    return np.asarray(inside & (np.minimum(apart, count - apart) > REACH_CELLS // 8))


def _stretches(track: Track) -> list[Array]:
    count = len(track.points)
    marks = np.linspace(0, count, max(count // _PIECE_POINTS, 4) + 1).astype(int)
    return [np.arange(first, last + 1) % count for first, last in pairwise(marks)]


def _wall_lines(track: Track, side: int, beyond: float, tolerance: float) -> Iterator[Points]:
    """Each with the road on its right. `side` is 1 for the left wall and -1 for the right."""
    widths = track.left_m if side > 0 else track.right_m
    gaps, wall = _on_other_road(track, track.beside(side * widths)), track.beside(side * (widths + beyond))
    for at in _stretches(track):
        for run in np.split(at, np.flatnonzero(np.diff(gaps[at])) + 1):
            if len(run) > 1 and not gaps[run[0]]:
                yield _simplified(wall[None, run], tolerance)[0, ::side]


def ribbons(track: Track) -> Iterator[tuple[str, Ribbon]]:
    stripe = track.stripe_m / 2
    for part, left, right, z in (
        ("road", track.left_m, track.right_m, -_ROAD_BELOW_M),
        ("stripe", stripe, stripe, 0.0),
    ):
        edges = np.array([track.beside(left), track.beside(np.negative(right))])
        for at in _stretches(track):
            yield part, Ribbon(*(_at_height(edge, z) for edge in _simplified(edges[:, at])))
    for side in (1, -1):
        for line in _wall_lines(track, side, 0.0, _TOLERANCE_M):
            yield "wall", Ribbon(_at_height(line, WALL_HEIGHT_M), _at_height(line, -_ROAD_BELOW_M))


def barriers(track: Track) -> Iterator[tuple[complex, float, float, float]]:
    """Solid boxes just behind the walls, as centre, yaw, length and depth.

    The gap lets the referee see a touch before the physics pushes the car away.
    """
    for side in (1, -1):
        for line in _wall_lines(track, side, _BARRIER_GAP_M, _BARRIER_GAP_M / 2):
            for start, chord in zip(line, np.diff(line), strict=False):
                centre = start + chord / 2 + 0.5j * _BARRIER_DEPTH_M * chord / abs(chord)
                yield centre, float(np.angle(chord)), abs(chord), _BARRIER_DEPTH_M


def obj_text(ribbon: Ribbon) -> str:
    corners = np.stack([ribbon.left, ribbon.right], axis=1).reshape(-1, 3)
    normals = np.cross(ribbon.right - ribbon.left, np.gradient(ribbon.left, axis=0))
    normals = np.repeat(normals / np.linalg.norm(normals, axis=1, keepdims=True), 2, axis=0)
    lines = [f"v {x:.5f} {y:.5f} {z:.5f}" for x, y, z in corners]
    lines += [f"vn {x:.3f} {y:.3f} {z:.3f}" for x, y, z in normals]
    lines += [f"vt {x + z:.4f} {y - z:.4f}" for x, y, z in corners / _TEXTURE_M]
    for a in range(1, len(corners) - 1, 2):
        for face in ((a, a + 1, a + 3), (a, a + 3, a + 2)):
            lines.append("f " + " ".join(f"{corner}/{corner}/{corner}" for corner in face))
    return "\n".join([*lines, ""])
