"""Rays and bodies against a track's outlines, a block of `wall_grid` at a time."""

import numpy as np

from redline.driving.tracks.cells import FLOATS_PER_CELL, cell_at
from redline.driving.tracks.wall_grid import BLOCK, BLOCK_FLOATS, HEADER, SQUARE_M
from redline.formats.arrays import Array
from redline.kernels import lanes
from redline.kernels.jit import inlined
from redline.kernels.lanes import Lanes

# A block's first and second points, measured from some place.
Segments = tuple[Lanes, Lanes, Lanes, Lanes]
Vector = tuple[float, float]


@inlined
def walls_near(cells: Array, cell: int, x: float, y: float) -> tuple[int, float, float]:
    """The first block for a place on the track that `cell` is of, and that place from the grid's corner."""
    grid = (cell + cell_at(cells, cell).to_walls) * FLOATS_PER_CELL
    x -= lanes.load_one(cells, grid)
    y -= lanes.load_one(cells, grid + 1)
    columns = int(lanes.load_one(cells, grid + 2))
    rows = int(lanes.load_one(cells, grid + 3))
    block = 0
    if 0.0 <= x < columns * SQUARE_M and 0.0 <= y < rows * SQUARE_M:
        block = int(lanes.load_one(cells, grid + HEADER + int(y / SQUARE_M) * columns + int(x / SQUARE_M)))
    return grid + HEADER + columns * rows + block * BLOCK_FLOATS, x, y


@inlined
def block_distance(cells: Array, block: int) -> float:
    """No segment of this block or a later one is nearer."""
    return lanes.load_one(cells, block)


@inlined
def segments_from(cells: Array, block: int, x: float, y: float) -> Segments:
    return (
        lanes.load(cells, block + 1) - x,
        lanes.load(cells, block + 1 + BLOCK) - y,
        lanes.load(cells, block + 1 + 2 * BLOCK) - x,
        lanes.load(cells, block + 1 + 3 * BLOCK) - y,
    )


@inlined
def _nearer(segments: Segments, per_area: Lanes, ray: Vector, nearness: Lanes) -> Lanes:
    """Nearness is the inverse of the distance along the ray, which takes no division for each ray."""
    ax, ay, bx, by = segments
    # Two segments work out the same number for the point that they share, so no ray slips between them.
    after_a = ax * ray[1] - ay * ray[0]
    before_b = by * ray[0] - bx * ray[1]
    nearer = lanes.maximum((after_a + before_b) * per_area, nearness)
    return lanes.where_not_negative(lanes.minimum(after_a, before_b), nearer, nearness)


@inlined
def cast_four(
    cells: Array, block: int, x: float, y: float, rays: tuple[Vector, Vector, Vector, Vector], limit: float
) -> tuple[float, float, float, float]:
    """The distances along four unit vectors from where `walls_near` says. They mean nothing past `limit`."""
    first = second = third = fourth = lanes.filled(0.0)
    while block_distance(cells, block) <= limit:
        segments = segments_from(cells, block, x, y)
        per_area = 1.0 / (segments[0] * segments[3] - segments[1] * segments[2])
        first = _nearer(segments, per_area, rays[0], first)
        second = _nearer(segments, per_area, rays[1], second)
        third = _nearer(segments, per_area, rays[2], third)
        fourth = _nearer(segments, per_area, rays[3], fourth)
        block += BLOCK_FLOATS
        enough = np.float32(1.0) / block_distance(cells, block)
        if (
            lanes.any_at_least(first, enough)
            & lanes.any_at_least(second, enough)
            & lanes.any_at_least(third, enough)
            & lanes.any_at_least(fourth, enough)
        ):
            break
    return (
        1.0 / lanes.largest(first),
        1.0 / lanes.largest(second),
        1.0 / lanes.largest(third),
        1.0 / lanes.largest(fourth),
    )


@inlined
def outline_distance(cells: Array, cell: int, ray: tuple[float, float, float, float], limit: float) -> float:
    """In multiples of the ray's direction vector, and infinite past `limit`."""
    block, x, y = walls_near(cells, cell, ray[0], ray[1])
    length = np.sqrt(ray[2] * ray[2] + ray[3] * ray[3])
    unit = (ray[2] / length, ray[3] / length)
    distance: float = cast_four(cells, block, x, y, (unit, unit, unit, unit), limit * length)[0] / length
    return distance if distance <= limit else np.inf
