"""Outlines laid out for compiled code: for each square of a grid, the walls in sight, nearest first.

A search stops at the first block of segments that is too far away to matter, so its cost does not grow with
the track. All of it is float32 numbers, with places measured from the grid's corner:

- the corner's x and y, and the numbers of columns and rows;
- for each square, the number of its first block, which is 0 off the road;
- blocks: the least distance from the square to any of `BLOCK` segments, their first points' x and y, and
  their second points' x and y. A block at an infinite distance ends each square's list.
"""

import numpy as np

from redline.driving.tracks.track import Points, Track, distances_to_segments
from redline.formats.arrays import Array
from redline.spec.limits import MAX_RANGE_M

SQUARE_M = 2.0
HEADER = 4
BLOCK = 16
BLOCK_FLOATS = 1 + 4 * BLOCK
_HALF_DIAGONAL_M = SQUARE_M / np.sqrt(2) + 1e-3
# Further off than this, a wall that faces away from a whole square is left out.
_BEHIND_M = 1.0
_PIXELS = 8
_PAIRS_AT_ONCE = 100_000


def _road_squares(outlines: list[Points], columns: int, rows: int) -> Array:
    from redline.driving.tracks.outlines import filled

    road = filled(outlines, SQUARE_M / _PIXELS, (rows * _PIXELS, columns * _PIXELS), grown=1)
    return np.flatnonzero(road.reshape(rows, _PIXELS, columns, _PIXELS).any(axis=(1, 3)))


def _lists(middles: Points, starts: Points, ends: Points) -> tuple[Array, Array]:
    """The blocks of the squares with these middles, and how many each has."""
    distances = distances_to_segments(middles, starts, ends) - np.float32(_HALF_DIAGONAL_M)
    heading = ((ends - starts) / np.abs(ends - starts)).conj()
    facing = (middles[:, None] * heading).imag - (starts * heading).imag > -_HALF_DIAGONAL_M
    distances[(distances > MAX_RANGE_M) | ~facing & (distances > _BEHIND_M)] = np.inf
    order = distances.argsort(axis=1)
    kept = np.isfinite(distances).sum(axis=1)
    counts = -(-kept // BLOCK) + 1
    square = np.repeat(np.arange(len(middles)), counts)
    first = BLOCK * (np.arange(len(square)) - (np.cumsum(counts) - counts)[square])
    # A list's last segment fills up its last block.
    places = np.minimum(first[:, None] + np.arange(BLOCK), kept[square, None] - 1)
    segments = order[square[:, None], places]
    nearest = np.where(first < kept[square], distances[square, segments[:, 0]].clip(0), np.inf)
    parts = (starts.real, starts.imag, ends.real, ends.imag)
    return np.column_stack([nearest, *(part[segments] for part in parts)]), counts


def wall_grid(track: Track) -> Array:
    places = np.concatenate(track.outlines)
    corner = complex(np.floor(places.real.min()) - 1, np.floor(places.imag.min()) - 1)
    columns = int((places.real.max() - corner.real) / SQUARE_M) + 2
    rows = int((places.imag.max() - corner.imag) / SQUARE_M) + 2
    squares = _road_squares([outline - corner for outline in track.outlines], columns, rows)
    middles = ((squares % columns + 0.5 + 1j * (squares // columns + 0.5)) * SQUARE_M).astype("c8")
    starts, ends = ((points - corner).astype("c8") for points in track.segments)
    batches = np.array_split(middles, min(len(middles) * len(starts) // _PAIRS_AT_ONCE + 1, len(middles)))
    blocks, block_counts = zip(*(_lists(batch, starts, ends) for batch in batches), strict=True)
    counts = np.concatenate(block_counts)
    table = np.zeros(columns * rows)
    table[squares] = 1 + np.cumsum(counts) - counts
    parts = [np.array([corner.real, corner.imag, columns, rows]), table, np.full(BLOCK_FLOATS, np.inf)]
    return np.concatenate([*parts, *(block.ravel() for block in blocks)], dtype=np.float32)
