"""Whether a car's body touches a wall."""

from redline.driving.state import CarState, EnvState
from redline.driving.tracks.cells import NEAR_CELLS, beside, cell_at
from redline.driving.vehicles.base import VehicleParams
from redline.formats.arrays import Array
from redline.kernels.jit import inlined


@inlined
def touches_wall(cells: Array, body: VehicleParams, state: EnvState) -> bool:
    here = cell_at(cells, state.episode.cell)
    offset = state.episode.offset
    if abs(offset) + body.corner + 0.01 < here.clearance:
        return False
    if offset > here.left or -offset > here.right:
        return True
    side = 1.0 if here.left - offset < here.right + offset else -1.0
    both = here.left + here.right < 4.0 * body.corner
    return _touches_side(cells, body, state, side) or (both and _touches_side(cells, body, state, -side))


@inlined
def _touches_side(cells: Array, body: VehicleParams, state: EnvState, side: float) -> bool:
    for step in (1, -1):
        index = state.episode.cell + (step < 0)
        ax, ay = _wall_point(cells, state.car, index, side)
        for _ in range(NEAR_CELLS):
            index += step
            bx, by = _wall_point(cells, state.car, index, side)
            if _cuts_body(body, ax, ay, bx, by):
                return True
            distance = bx * bx + by * by
            if distance > body.corner**2 and distance > ax * ax + ay * ay:
                break
            ax, ay = bx, by
    return False


@inlined
def _wall_point(cells: Array, car: CarState, index: int, side: float) -> tuple[float, float]:
    """Its distance ahead of the car's centre, and to its left."""
    cell = cell_at(cells, index)
    x, y = beside(cell, cell.left if side > 0.0 else -cell.right)
    x, y = x - car.x, y - car.y
    return x * car.cos + y * car.sin, y * car.cos - x * car.sin


@inlined
def _cuts_body(body: VehicleParams, ax: float, ay: float, bx: float, by: float) -> bool:
    """Whether a segment in the car's frame meets the body: no axis of either separates them."""
    length, width = body.half_length, body.half_width
    if body.round:
        dx, dy = bx - ax, by - ay
        along = min(max(-(ax * dx + ay * dy) / (dx * dx + dy * dy), 0.0), 1.0)
        return (ax + along * dx) ** 2 + (ay + along * dy) ** 2 <= width * width
    if min(ax, bx) > length or max(ax, bx) < -length:
        return False
    if min(ay, by) > width or max(ay, by) < -width:
        return False
    return abs(ax * by - ay * bx) <= length * abs(by - ay) + width * abs(bx - ax)
