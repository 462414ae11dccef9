"""Where the line crosses an image row, worked out from the track's geometry without drawing.

A row sees a strip of road at a fixed distance ahead of the camera. Positions along the strip are
slopes: distance to the left over distance ahead, positive toward the image's left edge.
"""

import numpy as np

from redline.driving.sensors.camera import CameraParams
from redline.driving.sensors.sectors import NOT_SEEN
from redline.driving.state import CarState, EnvState
from redline.driving.tracks.cells import NEAR_CELLS, REACH_CELLS, Cell, beside, cell_at, left_of_line, locate
from redline.driving.tracks.track import SPACING_M
from redline.formats.arrays import Array
from redline.kernels.jit import inlined, kernel

# x, y, and the cosine and sine of the heading.
View = tuple[float, float, float, float]


@inlined
def camera_view(camera: CameraParams, car: CarState) -> View:
    x = car.x + camera.ahead * car.cos - camera.left * car.sin
    y = car.y + camera.ahead * car.sin + camera.left * car.cos
    return x, y, car.cos, car.sin


@inlined
def seen_from(view: View, cell: Cell, left: float) -> tuple[float, float]:
    """How far ahead of the view and to its left a point on a cell's gate lies."""
    x, y = beside(cell, left)
    x, y = x - view[0], y - view[1]
    return x * view[2] + y * view[3], y * view[2] - x * view[3]


@inlined
def ahead_of(view: View, cell: Cell) -> float:
    return (cell.x - view[0]) * view[2] + (cell.y - view[1]) * view[3]


@inlined
def _cross(
    distance: float, a: tuple[float, float], b: tuple[float, float], span: tuple[float, float]
) -> tuple[float, float]:
    if (a[0] <= distance) == (b[0] <= distance):
        return span
    left = a[1] + (b[1] - a[1]) * (distance - a[0]) / (b[0] - a[0])
    return min(span[0], left), max(span[1], left)


@inlined
def stripe_span(cells: Array, index: int, view: View, distance: float) -> tuple[float, float]:
    """The least and greatest distance to the left at which one cell's stripe crosses a strip."""
    near, far = cell_at(cells, index), cell_at(cells, index + 1)
    a, b = seen_from(view, near, near.stripe), seen_from(view, far, far.stripe)
    c, d = seen_from(view, far, -far.stripe), seen_from(view, near, -near.stripe)
    span = _cross(distance, a, b, (np.inf, -np.inf))
    return _cross(distance, d, a, _cross(distance, c, d, _cross(distance, b, c, span)))


@inlined
def _pixels(camera: CameraParams, low: float, high: float) -> tuple[float, float]:
    """The first and last pixel whose centre lies between two slopes."""
    first = np.ceil(camera.centre - 0.5 - camera.focal * high)
    last = np.floor(camera.centre - 0.5 - camera.focal * low)
    return max(first, 0.0), min(last, camera.width - 1.0)


@inlined
def _narrow(low: float, high: float, post: tuple[float, float], side: float) -> tuple[float, float]:
    """Keep the slopes whose rays pass inside a gate post; `side` is 1 for the post on their left."""
    bound = post[1] / post[0]
    return (low, min(high, bound)) if post[0] * side >= 0.0 else (max(low, bound), high)


@kernel
def trace_row(camera: CameraParams, cells: Array, car_cell: int, view: View, distance: float) -> float:
    """The line point from any pose: follow the fan of unblocked rays from gate to gate, both ways."""
    start = locate(cells, car_cell, view[0], view[1])
    first, last = np.inf, -np.inf
    for step in (1, -1):
        low, high = -camera.spread, camera.spread
        for index in range(start, start + step * REACH_CELLS, step):
            cell = cell_at(cells, index)
            if abs(ahead_of(view, cell) - distance) < 2.0 * SPACING_M + cell.stripe:
                right, left = stripe_span(cells, index, view, distance)
                begin, end = _pixels(camera, max(right / distance, low), min(left / distance, high))
                if begin <= end:
                    first, last = min(first, begin), max(last, end)
            gate = cell_at(cells, index + (step > 0))
            left_post, right_post = seen_from(view, gate, gate.left), seen_from(view, gate, -gate.right)
            low, high = _narrow(low, high, left_post, step)
            low, high = _narrow(low, high, right_post, -step)
            if low > high or min(left_post[0], right_post[0]) > distance:
                break
    return 0.5 * (first + last) if first <= last else NOT_SEEN


@inlined
def _crossing_cell(cells: Array, guess: int, step: int, view: View, distance: float) -> int:
    """The cell in which the centre line crosses a strip, given that it runs ever further from the view."""
    jump = (distance - ahead_of(view, cell_at(cells, guess))) * (1.0 / SPACING_M)
    index = guess + step * (int(min(max(jump + 8.0, 0.0), 16.0)) - 8)
    for _ in range(NEAR_CELLS):
        if ahead_of(view, cell_at(cells, index + step)) <= distance:
            index += step
        elif ahead_of(view, cell_at(cells, index)) > distance:
            index -= step
        else:
            return index
    return -1


@inlined
def find_line(camera: CameraParams, cells: Array, state: EnvState, distances: Array, points: Array) -> None:
    """For each watched row, the pixel column midway across the line.

    Nearly always the road in sight is too straight to hide the line or to bring it back into a row.
    The line then crosses the row once, close to where it did a step ago. Otherwise we trace the row.
    """
    view = camera_view(camera, state.car)
    car_cell = state.episode.cell
    here = cell_at(cells, car_cell)
    step = 1 if here.dx * view[2] + here.dy * view[3] > 0.0 else -1
    askew = abs(here.dx * view[3] - here.dy * view[2])
    offset = abs(state.episode.offset)
    room = here.clearance - offset - camera.ahead * askew - camera.sideways
    turned = cell_at(cells, car_cell - step).turned
    for row in range(len(points)):
        distance = distances[row]
        # The row's ends are further than its middle, and a bend is longer than its chord.
        in_sight = int((camera.corner * distance + camera.ahead + offset) * (1.1 / SPACING_M)) + 2
        bend = abs(cell_at(cells, car_cell + step * min(in_sight, REACH_CELLS)).turned - turned)
        # An angle up to 45 degrees is at most 1.11 times its sine.
        if askew < 0.69 and bend + 1.11 * askew < 0.5 * np.pi:
            guess = state.sensor_memory[row]
            if not 0 <= (guess - car_cell) * step <= in_sight:
                guess = car_cell + step * int((distance + camera.ahead) * (1.0 / SPACING_M))
            index = state.sensor_memory[row] = _crossing_cell(cells, guess, step, view, distance)
            reach = (index - car_cell) * step
            if 0 <= reach < in_sight:
                cell = cell_at(cells, index - (step < 0))
                facing = cell.dx * view[2] + cell.dy * view[3]
                # A curve strays from its chord by at most a quarter of its length times its turn.
                bulge = 0.25 * SPACING_M * (reach + 1) * abs(cell.turned - turned)
                if abs(facing) > 0.6 and bulge < room:
                    scale = 1.0 / (facing * distance)
                    miss = left_of_line(cell, view[0], view[1]) + distance * (
                        cell.dx * view[3] - cell.dy * view[2]
                    )
                    edge = step * cell.stripe
                    first, last = _pixels(camera, (-edge - miss) * scale, (edge - miss) * scale)
                    points[row] = 0.5 * (first + last) if first <= last else NOT_SEEN
                    continue
        points[row] = trace_row(camera, cells, car_cell, view, distance)
