"""Whether a car's body touches a wall."""

import numpy as np

from redline.driving.state import CarState, EnvState
from redline.driving.tracks.cells import NEAR_CELLS, beside, cell_at
from redline.driving.tracks.wall_grid import BLOCK_FLOATS
from redline.driving.tracks.walls import Segments, block_distance, segments_from, walls_near
from redline.driving.vehicles.base import VehicleParams
from redline.formats.arrays import Array
from redline.kernels import lanes
from redline.kernels.jit import inlined
from redline.kernels.lanes import Lanes


@inlined
def touches_wall(cells: Array, body: VehicleParams, state: EnvState) -> bool:
    here = cell_at(cells, state.episode.cell)
    if here.to_walls:
        return _touches_outline(cells, body, state)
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


@inlined
def _touches_outline(cells: Array, body: VehicleParams, state: EnvState) -> bool:
    """Or has jumped one: an outline can be thinner than a step is long."""
    car = state.car
    here = cell_at(cells, state.episode.cell)
    travel = car.v * body.period
    reach = max(body.corner, abs(travel))
    spare = here.clearance - reach - 0.01
    if spare > 0.0 and (car.x - here.x) ** 2 + (car.y - here.y) ** 2 < spare * spare:
        return False
    block, x, y = walls_near(cells, state.episode.cell, car.x, car.y)
    if block_distance(cells, block) == np.inf:
        return True
    # Where the centre was a step ago, in the car's frame.
    half_turn = 0.5 * car.w * body.period
    back = travel / np.sqrt(1.0 + half_turn * half_turn)
    while block_distance(cells, block) <= reach:
        ax, ay, bx, by = segments_from(cells, block, x, y)
        seen = (
            ax * car.cos + ay * car.sin,
            ay * car.cos - ax * car.sin,
            bx * car.cos + by * car.sin,
            by * car.cos - bx * car.sin,
        )
        overlap = _disc_overlap(body, seen) if body.round else _box_overlap(body, seen)
        if lanes.any_at_least(lanes.maximum(overlap, _crossing(seen, -back, back * half_turn)), 0.0):
            return True
        block += BLOCK_FLOATS
    return False


@inlined
def _disc_overlap(body: VehicleParams, segments: Segments) -> Lanes:
    """Like the next two: negative for each segment that is clear."""
    ax, ay, bx, by = segments
    dx, dy = bx - ax, by - ay
    along = lanes.minimum(lanes.maximum((0.0 - ax * dx - ay * dy) / (dx * dx + dy * dy), 0.0), 1.0)
    x, y = ax + along * dx, ay + along * dy
    return body.half_width**2 - x * x - y * y


@inlined
def _box_overlap(body: VehicleParams, segments: Segments) -> Lanes:
    ax, ay, bx, by = segments
    dx, dy = lanes.absolute(bx - ax), lanes.absolute(by - ay)
    lengthwise = 2.0 * body.half_length + dx - lanes.absolute(ax + bx)
    sideways = 2.0 * body.half_width + dy - lanes.absolute(ay + by)
    across = body.half_length * dy + body.half_width * dx - lanes.absolute(ax * by - ay * bx)
    return lanes.minimum(lanes.minimum(lengthwise, sideways), across)


@inlined
def _crossing(segments: Segments, x: float, y: float) -> Lanes:
    """With the path from the car's centre to x, y."""
    ax, ay, bx, by = segments
    area = ax * by - ay * bx
    ends_apart = (ax * y - ay * x) * (by * x - bx * y)
    path_across = area * ((by - ay) * x - (bx - ax) * y - area)
    return lanes.minimum(ends_apart, path_across - 1e-12)
