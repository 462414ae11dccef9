"""The laser: ranges to the walls over the half circle ahead."""

import numpy as np

from redline.compiled import Array, Record, inlined, kernel
from redline.sim.course import locate
from redline.sim.rays import wall_distance

BEAMS = 180
MIN_M = 0.08
MAX_M = 10.0
# From the car's right to its left, as in a ROS LaserScan.
ANGLES = np.linspace(-np.pi / 2, np.pi / 2, BEAMS)
_COS, _SIN = np.cos(ANGLES), np.sin(ANGLES)


@inlined
def beam_range(cells: Array, start: int, drive: Record, x: float, y: float, beam: int) -> float:
    cos, sin = _COS[beam], _SIN[beam]
    ray = (x, y, drive.cos * cos - drive.sin * sin, drive.sin * cos + drive.cos * sin)
    return min(max(wall_distance(cells, start, ray, MAX_M), MIN_M), MAX_M)


@kernel
def scan(cells: Array, drive: Record, ahead: float, ranges: Array) -> None:
    """Fill `ranges` for a laser `ahead` of the car's centre. A beam that meets nothing reads `MAX_M`."""
    x, y = drive.x + ahead * drive.cos, drive.y + ahead * drive.sin
    start = locate(cells, drive.cell, x, y)
    for beam in range(BEAMS):
        ranges[beam] = beam_range(cells, start, drive, x, y, beam)
