"""Tracks laid out for compiled code, as a chain of cells.

A cell is the stretch of road from one point of the centre line to the next. Its gate is the line
across the road at its first point. Everything is found by walking from a known cell to its
neighbours, so a step costs the same on any length of track, and a track that crosses itself
behaves as if it had a bridge.

The `wall_grid` of a track with outlines follows its cells in the same array, so that whatever is given the
cells can find the walls.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from redline.driving.tracks.track import SPACING_M, Track, chords, distance_to_outlines, turns
from redline.driving.tracks.wall_grid import wall_grid
from redline.formats.arrays import Array
from redline.kernels.jit import inlined
from redline.kernels.records import Record
from redline.runtime.byte_cache import ByteCache

# The longest walk from a car's cell. Each track is repeated this far at both ends, so walks never wrap.
REACH_CELLS = 160
_MARGIN_CELLS = 2 * REACH_CELLS + 8
# How far either way `clearance` looks.
NEAR_CELLS = 64
# The most line that a car can skip by cutting across a bay.
SHORTCUT_CELLS = 48


class Cell(Record):
    # The centre line at the gate, the gate's forward normal, and the unit vector toward the next point.
    x: float
    y: float
    tx: float
    ty: float
    dx: float
    dy: float
    # The distance from the start line, and the sum of absolute turns up to here.
    along: float
    turned: float
    # To the walls here, and to the nearest wall in the cells around; with outlines, to this point.
    left: float
    right: float
    clearance: float
    # Half the stripe's width.
    stripe: float
    # With outlines: how many cells further on their grid is, or else 0; and the offset within which no other
    # stretch of the line can be nearer than this one.
    to_walls: int
    own_offset: float


FLOATS_PER_CELL = Cell.dtype.itemsize // 4


class Span(Record):
    """The cells that one track takes, and its length in metres."""

    first: int
    count: int
    length: float


_by_hash = ByteCache[str, Array](64_000_000, lambda cells: cells.nbytes)


def _own_offsets(track: Track) -> Array:
    """The radius of the smallest circle that touches the line at a point and meets it again nearby."""
    count = len(track.line)
    reach = min(SHORTCUT_CELLS, count // 3)
    shifts = np.r_[-reach:0, 1 : reach + 1]
    others = track.line[(np.arange(count)[:, None] + shifts) % count]
    seen = (others - track.line[:, None]) * track.tangents.conj()[:, None]
    radii = 0.5 / (np.abs(seen.imag) / np.abs(seen) ** 2).max(axis=1).clip(1e-9)
    return np.asarray(np.minimum(radii, np.roll(radii, -1)))


def _with_walls(cells: Array, track: Track) -> Array:
    grid = wall_grid(track)
    joined = Cell.zeros(len(cells) + len(grid) // FLOATS_PER_CELL + 1)
    joined[: len(cells)] = cells
    joined[len(cells) :].view(np.float32)[: len(grid)] = grid
    return joined


def _cells(track: Track) -> Array:
    count = len(track.points)
    laps, index = np.divmod(np.arange(-_MARGIN_CELLS, count + _MARGIN_CELLS), count)
    ahead = chords(track.line)
    lengths = np.abs(ahead)
    cells = Cell.zeros(len(index))
    for names, vectors in (("x y", track.line), ("tx ty", track.tangents), ("dx dy", ahead / lengths)):
        real, imaginary = names.split()
        cells[real], cells[imaginary] = vectors.real[index], vectors.imag[index]
    cells["along"] = (np.cumsum(lengths) - lengths)[index] + laps * track.length_m
    cells["turned"] = np.cumsum(np.abs(turns(track.line))[index])
    cells["left"], cells["right"] = track.left_m[index], track.right_m[index]
    narrow = np.minimum(track.left_m, track.right_m)
    clearance = narrow.copy()
    for shift in range(-NEAR_CELLS, NEAR_CELLS + 1):
        np.minimum(clearance, np.roll(narrow, shift), out=clearance)
    cells["clearance"] = clearance[index]
    cells["stripe"] = track.stripe_m / 2
    if not track.outlines:
        return cells
    cells["clearance"] = distance_to_outlines(track.line, track.outlines)[index]
    cells["to_walls"] = np.arange(len(cells), 0, -1)
    cells["own_offset"] = _own_offsets(track)[index]
    return _with_walls(cells, track)


def lay_out(tracks: Sequence[Track]) -> tuple[Array, Array]:
    """The cells of all the tracks in one array, and the span that each track takes in it."""
    blocks = [_by_hash.get_or_make(track.sha256, partial(_cells, track)) for track in tracks]
    spans = Span.zeros(len(tracks))
    spans["first"] = np.cumsum([0, *map(len, blocks[:-1])]) + _MARGIN_CELLS
    spans["count"] = [len(track.points) for track in tracks]
    spans["length"] = [track.length_m for track in tracks]
    return blocks[0] if len(blocks) == 1 else np.concatenate(blocks, dtype=blocks[0].dtype), spans


@inlined
def cell_at(cells: Array, index: int) -> Cell:
    # An unsigned index spares numba's check for counting from the end.
    cell: Cell = cells[np.uint64(index)]
    return cell


@inlined
def past_gate(cell: Cell, x: float, y: float) -> float:
    return (x - cell.x) * cell.tx + (y - cell.y) * cell.ty


@inlined
def left_of_line(cell: Cell, x: float, y: float) -> float:
    return (y - cell.y) * cell.dx - (x - cell.x) * cell.dy


@inlined
def beside(cell: Cell, left: float) -> tuple[float, float]:
    """The point on a cell's gate that is `left` metres to the left of the line."""
    return cell.x - cell.ty * left, cell.y + cell.tx * left


@inlined
def locate(cells: Array, near: int, x: float, y: float) -> int:
    """The cell that holds a point, starting from a cell close to it."""
    jump = past_gate(cell_at(cells, near), x, y) * (1.0 / SPACING_M)
    index = near + int(min(max(jump + 8.0, 0.0), 16.0)) - 8
    while past_gate(cell_at(cells, index + 1), x, y) >= 0.0 and index < near + REACH_CELLS // 2:
        index += 1
    while past_gate(cell_at(cells, index), x, y) < 0.0 and index > near - REACH_CELLS // 2:
        index -= 1
    return index
