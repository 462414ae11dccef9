"""Camera frames in flat colours, at any size."""

from typing import Any

import numpy as np

from redline.driving.sensors.camera import CLIP_M, DEFAULT_CAMERA, Camera, CameraParams
from redline.driving.sensors.rays import wall_distance
from redline.driving.sensors.sight import View, ahead_of, camera_view, stripe_span
from redline.driving.state import CarState
from redline.driving.tracks.cells import REACH_CELLS, cell_at, lay_out, locate
from redline.driving.tracks.track import SPACING_M, Track
from redline.formats.arrays import Array
from redline.kernels.jit import inlined, kernel

WALL_HEIGHT_M = 0.5
SKY = (150, 195, 240)
WALL = (205, 205, 205)
ROAD = (60, 60, 60)
STRIPE = (255, 0, 0)


@inlined
def _paint(row: Array, column: int, colour: tuple[int, int, int]) -> None:
    at = np.uint64(column)
    row[at, 0], row[at, 1], row[at, 2] = colour


@inlined
def _draw_scenery(camera: CameraParams, frame: Array, depths: Array) -> None:
    height, width = frame.shape[:2]
    for y in range(height):
        drop = camera.rise * (2 * y + 1 - height) / height
        # How far this row sees before it meets the road, or clears the top of the walls.
        reach = camera.above / drop if drop > 0.0 else (WALL_HEIGHT_M - camera.above) / abs(drop)
        beyond = ROAD if drop > 0.0 and reach <= CLIP_M else SKY
        row = frame[y]
        for x in range(width):
            _paint(row, x, WALL if depths[x] < reach else beyond)


@inlined
def _draw_stripe(
    camera: CameraParams, cells: Array, index: int, view: View, frame: Array, depths: Array
) -> None:
    height, width = frame.shape[:2]
    cell = cell_at(cells, index)
    ahead, slack = ahead_of(view, cell), 1.1 * SPACING_M + cell.stripe
    if ahead + slack <= 0.0:
        return
    rows_per_drop = 0.5 * height / camera.rise
    top = 0.5 * (height - 1) + rows_per_drop * camera.above / min(ahead + slack, CLIP_M)
    bottom = 0.5 * (height - 1) + rows_per_drop * camera.above / max(ahead - slack, 0.01)
    for y in range(int(np.ceil(top)), min(int(bottom) + 1, height)):
        distance = camera.above * rows_per_drop / (y - 0.5 * (height - 1))
        right, left = stripe_span(cells, index, view, distance)
        if right > left:
            continue
        half_view = distance * camera.spread
        first = max(np.ceil(0.5 * width * (1.0 - left / half_view) - 0.5), 0.0)
        last = min(np.floor(0.5 * width * (1.0 - right / half_view) - 0.5), width - 1.0)
        row = frame[y]
        for x in range(int(first), int(last) + 1):
            if depths[x] >= distance:
                _paint(row, x, STRIPE)


@kernel
def draw(camera: CameraParams, cells: Array, car: CarState, cell: int, frame: Array, depths: Array) -> None:
    """Fill an RGB frame, seen from a car in that cell. `depths` is scratch space, a float per column."""
    view = camera_view(camera, car)
    x, y, cos, sin = view
    start = locate(cells, cell, x, y)
    width = frame.shape[1]
    for column in range(width):
        slope = camera.spread * (1.0 - (2 * column + 1) / width)
        ray = (x, y, cos - slope * sin, sin + slope * cos)
        depths[column] = wall_distance(cells, start, ray, CLIP_M)
    _draw_scenery(camera, frame, depths)
    deepest = 0.0
    for column in range(width):
        deepest = max(deepest, min(depths[column], CLIP_M))
    in_sight = min(int(2.0 * max(camera.spread, 1.0) * deepest / SPACING_M) + 8, REACH_CELLS)
    for index in range(start - in_sight, start + in_sight):
        _draw_stripe(camera, cells, index, view, frame, depths)


def render(cells: Array, car: CarState, cell: int, camera: Camera = DEFAULT_CAMERA) -> Array:
    """The camera's whole frame, as RGB bytes of shape (height, width, 3)."""
    frame = np.empty((camera.height, camera.width, 3), np.uint8)
    draw(camera.params(), cells, car, cell, frame, np.empty(camera.width))
    return frame


def view_from(track: Track, pose: Any, camera: Camera = DEFAULT_CAMERA) -> Array:
    """The frame at one row of a trace."""
    car = CarState.blank(x=pose["x"], y=pose["y"], cos=pose["cos"], sin=pose["sin"])
    return render(lay_out([track])[0], car, int(pose["cell"]), camera)
