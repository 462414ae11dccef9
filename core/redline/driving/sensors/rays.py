"""The distance from a point on the road to the wall in a given direction."""

import numpy as np

from redline.driving.sensors.sight import View, seen_from
from redline.driving.tracks.cells import REACH_CELLS, cell_at
from redline.driving.tracks.walls import outline_distance
from redline.formats.arrays import Array
from redline.kernels.jit import inlined


@inlined
def wall_distance(cells: Array, start: int, ray: View, limit: float) -> float:
    """Follow a ray from inside cell `start` to the wall. Infinite past `limit`.

    The answer is in multiples of the ray's direction vector, which need not be of unit length.
    """
    if cell_at(cells, start).to_walls:
        return outline_distance(cells, start, ray, limit)
    return distance_through_gates(cells, start, ray, limit)


@inlined
def distance_through_gates(cells: Array, start: int, ray: View, limit: float) -> float:
    """`wall_distance` on a track with no outlines."""
    scale = 1.0 / (ray[2] * ray[2] + ray[3] * ray[3])
    here = cell_at(cells, start)
    step = 1 if here.dx * ray[2] + here.dy * ray[3] > 0.0 else -1
    index = start + (step < 0)
    gate = cell_at(cells, index)
    left, right = seen_from(ray, gate, gate.left), seen_from(ray, gate, -gate.right)
    for _ in range(REACH_CELLS):
        index += step
        gate = cell_at(cells, index)
        next_left, next_right = seen_from(ray, gate, gate.left), seen_from(ray, gate, -gate.right)
        if next_left[1] * step < 0.0 or next_right[1] * step > 0.0:
            a, b = (left, next_left) if next_left[1] * step < 0.0 else (right, next_right)
            distance = (a[0] + (b[0] - a[0]) * a[1] / (a[1] - b[1])) * scale
            return max(distance, 0.0) if distance <= limit else np.inf
        if min(next_left[0], next_right[0]) * scale > limit:
            break
        left, right = next_left, next_right
    return np.inf
