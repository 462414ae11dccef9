"""A track's road, stripe and walls as triangle meshes, in short pieces that the renderer can cull."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from operator import itemgetter

import numpy as np
from scipy.spatial import KDTree

from redline.driving.sensors.render import WALL_HEIGHT_M
from redline.driving.tracks.cells import REACH_CELLS
from redline.driving.tracks.track import Points, Track, chords
from redline.formats.arrays import Array
from redline.formats.number_text import number_table

_PIECE_POINTS = 160
# A point is left out if that moves no edge by more than this: a tenth of a pixel in row 110.
_TOLERANCE_M = 1e-4
_ROAD_BELOW_M = 0.004
_TEXTURE_M = 2.0
_BARRIER_GAP_M = 0.06
_MOST_MESHES = 36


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


def _outline_lines(track: Track, beyond: float) -> Iterator[Points]:
    for outline in track.outlines:
        ahead = chords(outline) / np.abs(chords(outline))
        # Half of the two normals' sum, so that a thin wall's tip does not move out through its other side.
        moved = outline - 0.5j * beyond * (ahead + np.roll(ahead, 1))
        closed = np.r_[moved, moved[0]][::-1]
        for first in range(0, len(outline), _PIECE_POINTS):
            yield closed[first : first + _PIECE_POINTS + 1]


def _wall_lines(track: Track, side: int, beyond: float, tolerance: float) -> Iterator[Points]:
    """Each with the road on its right. `side` is 1 for the left wall and -1 for the right."""
    if track.outlines:
        yield from _outline_lines(track, beyond) if side > 0 else ()
        return
    widths = track.left_m if side > 0 else track.right_m
    gaps, wall = _on_other_road(track, track.beside(side * widths)), track.beside(side * (widths + beyond))
    for at in _stretches(track):
        for run in np.split(at, np.flatnonzero(np.diff(gaps[at])) + 1):
            if len(run) > 1 and not gaps[run[0]]:
                yield _simplified(wall[None, run], tolerance)[0, ::side]


def _ribbons(track: Track) -> Iterator[tuple[str, Ribbon]]:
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
    # The gap lets the referee see a touch before the physics pushes the car away.
    for side in (1, -1):
        for line in _wall_lines(track, side, _BARRIER_GAP_M, _BARRIER_GAP_M / 2):
            yield "barrier", Ribbon(_at_height(line, 1.0), _at_height(line, -1.0))


def _obj_text(ribbons: Sequence[Ribbon]) -> str:
    corners, normals, faces, first = [], [], [], 1
    for ribbon in ribbons:
        corners.append(np.stack([ribbon.left, ribbon.right], axis=1).reshape(-1, 3))
        across = np.cross(ribbon.right - ribbon.left, np.gradient(ribbon.left, axis=0))
        normals.append(np.repeat(across / np.linalg.norm(across, axis=1, keepdims=True), 2, axis=0))
        faces.append(first + 2 * np.arange(len(ribbon.left) - 1)[:, None] + [0, 1, 3, 0, 3, 2])
        first += len(corners[-1])
    points = np.vstack(corners)
    x, y, z = points.T / _TEXTURE_M
    return (
        number_table("# corners", "v %.5f %.5f %.5f", points)
        + number_table("# normals", "vn %.3f %.3f %.3f", np.vstack(normals))
        + number_table("# texture", "vt %.4f %.4f", np.column_stack([x + z, y - z]))
        + number_table("# faces", "f" + " %d/%d/%d" * 3, np.vstack(faces).reshape(-1, 3).repeat(3, axis=1))
    )


def obj_files(track: Track) -> Iterator[tuple[str, str]]:
    """Each mesh's part and text. Gazebo's step slows with every mesh, so their number is bounded."""
    for part, named in groupby(_ribbons(track), itemgetter(0)):
        pieces = [ribbon for _, ribbon in named]
        # Barriers are never drawn, so there is nothing to cull.
        together = len(pieces) if part == "barrier" else -(-len(pieces) // _MOST_MESHES)
        for first in range(0, len(pieces), together):
            yield part, _obj_text(pieces[first : first + together])
