"""Camera frames in flat colours, at any size."""

import numpy as np

from redline.driving.sensors import camera
from redline.driving.sensors.rays import wall_distance
from redline.driving.sensors.sight import View, ahead_of, camera_view, stripe_span
from redline.driving.tracks.cells import REACH_CELLS, cell_at, lay_out, locate
from redline.driving.tracks.track import SPACING_M, Track
from redline.kernels.jit import Array, Record, inlined, kernel

WALL_HEIGHT_M = 0.5
SKY = (150, 195, 240)
WALL = (205, 205, 205)
ROAD = (60, 60, 60)
STRIPE = (255, 0, 0)
# Half the height of the view, as a slope.
_RISE = camera.HORIZON_PX / camera.FOCAL_PX


@inlined
def _paint(row: Array, column: int, colour: tuple[int, int, int]) -> None:
    at = np.uint64(column)
    row[at, 0], row[at, 1], row[at, 2] = colour


@inlined
def _draw_scenery(frame: Array, depths: Array) -> None:
    height, width = frame.shape[:2]
    for y in range(height):
        drop = _RISE * (2 * y + 1 - height) / height
        # How far this row sees before it meets the road, or clears the top of the walls.
        reach = camera.ABOVE_M / drop if drop > 0.0 else (WALL_HEIGHT_M - camera.ABOVE_M) / abs(drop)
        beyond = ROAD if drop > 0.0 and reach <= camera.CLIP_M else SKY
        row = frame[y]
        for x in range(width):
            _paint(row, x, WALL if depths[x] < reach else beyond)


@inlined
def _draw_stripe(cells: Array, index: int, view: View, frame: Array, depths: Array) -> None:
    height, width = frame.shape[:2]
    cell = cell_at(cells, index)
    ahead, slack = ahead_of(view, cell), 1.1 * SPACING_M + cell.stripe
    if ahead + slack <= 0.0:
        return
    rows_per_drop = 0.5 * height / _RISE
    top = 0.5 * (height - 1) + rows_per_drop * camera.ABOVE_M / min(ahead + slack, camera.CLIP_M)
    bottom = 0.5 * (height - 1) + rows_per_drop * camera.ABOVE_M / max(ahead - slack, 0.01)
    for y in range(int(np.ceil(top)), min(int(bottom) + 1, height)):
        distance = camera.ABOVE_M * rows_per_drop / (y - 0.5 * (height - 1))
        right, left = stripe_span(cells, index, view, distance)
        if right > left:
            continue
        first = max(np.ceil(0.5 * width * (1.0 - left / distance) - 0.5), 0.0)
        last = min(np.floor(0.5 * width * (1.0 - right / distance) - 0.5), width - 1.0)
        row = frame[y]
        for x in range(int(first), int(last) + 1):
            if depths[x] >= distance:
                _paint(row, x, STRIPE)


@kernel
def draw(cells: Array, drive: Record, frame: Array, depths: Array) -> None:
    """Fill an RGB frame. `depths` is scratch space, one float per column."""
    view = camera_view(drive)
    x, y, cos, sin = view
    start = locate(cells, drive.cell, x, y)
    for column in range(len(depths)):
        slope = 1.0 - (2 * column + 1) / len(depths)
        ray = (x, y, cos - slope * sin, sin + slope * cos)
        depths[column] = wall_distance(cells, start, ray, camera.CLIP_M)
    _draw_scenery(frame, depths)
    deepest = 0.0
    for depth in depths:
        deepest = max(deepest, min(depth, camera.CLIP_M))
    in_sight = min(int(2.0 * deepest / SPACING_M) + 8, REACH_CELLS)
    for index in range(start - in_sight, start + in_sight):
        _draw_stripe(cells, index, view, frame, depths)


def render(
    cells: Array, drive: Record, width: int = camera.WIDTH_PX, height: int = camera.HEIGHT_PX
) -> Array:
    frame = np.empty((height, width, 3), np.uint8)
    draw(cells, drive, frame, np.empty(width))
    return frame


def view_from(track: Track, pose: Record) -> Array:
    """The full frame at one row of a trace."""
    return render(lay_out([track])[0], pose)
