"""Finding a car on the line of a track with outlines, where it may be far inside a tight corner."""

from redline.driving.tracks.cells import SHORTCUT_CELLS, cell_at, left_of_line, locate, past_gate
from redline.driving.tracks.walls import outline_distance
from redline.formats.arrays import Array
from redline.kernels.jit import inlined, kernel


@inlined
def _squared_distance(cells: Array, index: int, x: float, y: float) -> float:
    cell = cell_at(cells, index)
    return (x - cell.x) ** 2 + (y - cell.y) ** 2


@kernel
def _across_the_corner(cells: Array, index: int, reach: int, x: float, y: float) -> int:
    """The cell of a nearer stretch of line that the car can see, or else `index`."""
    least = min(_squared_distance(cells, index, x, y), _squared_distance(cells, index + 1, x, y))
    nearest = index
    for other in range(index - reach, index + reach + 1):
        distance = _squared_distance(cells, other, x, y)
        if distance < least:
            least = distance
            nearest = other
    cell = cell_at(cells, nearest)
    if nearest == index or outline_distance(cells, index, (x, y, cell.x - x, cell.y - y), 1.0) <= 1.0:
        return index
    return locate(cells, nearest, x, y)


@inlined
def project_between_outlines(cells: Array, index: int, count: int, x: float, y: float) -> tuple[int, float]:
    """From `locate`'s cell, of `count` in a lap, to the car's cell and distance from the start line."""
    cell = cell_at(cells, index)
    if abs(left_of_line(cell, x, y)) > 0.8 * cell.own_offset:
        index = _across_the_corner(cells, index, min(SHORTCUT_CELLS, count // 3), x, y)
        cell = cell_at(cells, index)
    # By its share of the way from gate to gate, which has no jump at a gate however tight the corner.
    following = cell_at(cells, index + 1)
    past = max(past_gate(cell, x, y), 0.0)
    short = max(-past_gate(following, x, y), 1e-12)
    return index, cell.along + (following.along - cell.along) * past / (past + short)
