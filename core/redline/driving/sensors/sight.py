"""Where the line crosses an image row, worked out from the track's geometry without drawing.

A row sees a strip of road at a fixed distance ahead of the camera. Positions along the strip are
slopes: distance to the left over distance ahead, from 1 at the image's left edge to -1 at its right.
"""

import numpy as np

from redline.driving.sensors import camera
from redline.driving.tracks.cells import NEAR_CELLS, REACH_CELLS, beside, cell_at, left_of_line, locate
from redline.driving.tracks.track import SPACING_M
from redline.kernels.jit import Array, Record, inlined, kernel

# x, y, and the cosine and sine of the heading.
View = tuple[float, float, float, float]


@inlined
def camera_view(drive: Record) -> View:
    x = drive.x + camera.AHEAD_M * drive.cos - camera.LEFT_M * drive.sin
    y = drive.y + camera.AHEAD_M * drive.sin + camera.LEFT_M * drive.cos
    return x, y, drive.cos, drive.sin


@inlined
def seen_from(view: View, cell: Record, left: float) -> tuple[float, float]:
    """How far ahead of the view and to its left a point on a cell's gate lies."""
    x, y = beside(cell, left)
    x, y = x - view[0], y - view[1]
    return x * view[2] + y * view[3], y * view[2] - x * view[3]


@inlined
def ahead_of(view: View, cell: Record) -> float:
    distance: float = (cell.x - view[0]) * view[2] + (cell.y - view[1]) * view[3]
    return distance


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
def _pixels(low: float, high: float) -> tuple[float, float]:
    """The first and last pixel whose centre lies between two slopes."""
    first = np.ceil(camera.CENTRE_PX - 0.5 - camera.FOCAL_PX * high)
    last = np.floor(camera.CENTRE_PX - 0.5 - camera.FOCAL_PX * low)
    return max(first, 0.0), min(last, camera.WIDTH_PX - 1.0)


@inlined
def _narrow(low: float, high: float, post: tuple[float, float], side: float) -> tuple[float, float]:
    """Keep the slopes whose rays pass inside a gate post; `side` is 1 for the post on their left."""
    bound = post[1] / post[0]
    return (low, min(high, bound)) if post[0] * side >= 0.0 else (max(low, bound), high)


@kernel
def trace_row(cells: Array, car_cell: int, view: View, distance: float) -> float:
    """The line point from any pose: follow the fan of unblocked rays from gate to gate, both ways."""
    start = locate(cells, car_cell, view[0], view[1])
    first, last = np.inf, -np.inf
    for step in (1, -1):
        low, high = -1.0, 1.0
        for index in range(start, start + step * REACH_CELLS, step):
            cell = cell_at(cells, index)
            if abs(ahead_of(view, cell) - distance) < 2.0 * SPACING_M + cell.stripe:
                right, left = stripe_span(cells, index, view, distance)
                begin, end = _pixels(max(right / distance, low), min(left / distance, high))
                if begin <= end:
                    first, last = min(first, begin), max(last, end)
            gate = cell_at(cells, index + (step > 0))
            left_post, right_post = seen_from(view, gate, gate.left), seen_from(view, gate, -gate.right)
            low, high = _narrow(low, high, left_post, step)
            low, high = _narrow(low, high, right_post, -step)
            if low > high or min(left_post[0], right_post[0]) > distance:
                break
    return 0.5 * (first + last) if first <= last else camera.NOT_SEEN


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
def find_line(cells: Array, drive: Record, distances: Array, points: Array) -> None:
    """For each watched row, the pixel column midway across the line.

    Nearly always the road in sight is too straight to hide the line or to bring it back into a row.
    The line then crosses the row once, close to where it did a step ago. Otherwise we trace the row.
    """
    view = camera_view(drive)
    car_cell = drive.cell
    here = cell_at(cells, car_cell)
    step = 1 if here.dx * view[2] + here.dy * view[3] > 0.0 else -1
    askew = abs(here.dx * view[3] - here.dy * view[2])
    offset = abs(drive.offset)
    room = here.clearance - offset - camera.AHEAD_M * askew - 0.15
    turned = cell_at(cells, car_cell - step).turned
    for row in range(len(distances)):
        distance = distances[row]
        # The row's ends are 1.42 times as far as its middle, and a bend is longer than its chord.
        in_sight = int((1.42 * distance + camera.AHEAD_M + offset) * (1.1 / SPACING_M)) + 2
        bend = abs(cell_at(cells, car_cell + step * min(in_sight, REACH_CELLS)).turned - turned)
        # An angle up to 45 degrees is at most 1.11 times its sine.
        if askew < 0.69 and bend + 1.11 * askew < 0.5 * np.pi:
            guess = drive.sighted[row]
            if not 0 <= (guess - car_cell) * step <= in_sight:
                guess = car_cell + step * int((distance + camera.AHEAD_M) * (1.0 / SPACING_M))
            index = drive.sighted[row] = _crossing_cell(cells, guess, step, view, distance)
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
                    first, last = _pixels((-edge - miss) * scale, (edge - miss) * scale)
                    points[row] = 0.5 * (first + last) if first <= last else camera.NOT_SEEN
                    continue
        points[row] = trace_row(cells, car_cell, view, distance)
