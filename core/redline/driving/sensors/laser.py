"""The laser: ranges to the walls over the half circle ahead."""

import numpy as np

from redline.driving.sensors.camera import CENTRE_PX
from redline.driving.sensors.rays import wall_distance
from redline.driving.tracks.cells import locate
from redline.kernels.jit import Array, Record, inlined, kernel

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


@inlined
def sector_beam(sector: int, sectors: int) -> int:
    """The middle beam of a sector, counted from the right."""
    return (2 * sector + 1) * BEAMS // (2 * sectors)


@inlined
def balance(readings: Array) -> None:
    """Put before the ranges the image column where a line down the corridor would be."""
    # Nearness and not range, so that a long view down a side corridor cannot outweigh a close wall.
    left = right = 0.0
    for sector in range((len(readings) - 1) // 2):
        right += 1.0 / readings[1 + sector]
        left += 1.0 / readings[len(readings) - 1 - sector]
    readings[0] = np.floor(CENTRE_PX * (1.0 - (right - left) / (left + right)))


@kernel
def read_sectors(cells: Array, drive: Record, ahead: float, readings: Array) -> None:
    x, y = drive.x + ahead * drive.cos, drive.y + ahead * drive.sin
    start, sectors = locate(cells, drive.cell, x, y), len(readings) - 1
    for sector in range(sectors):
        readings[1 + sector] = beam_range(cells, start, drive, x, y, sector_beam(sector, sectors))
    balance(readings)


def reduce_scan(ranges: Array, readings: Array) -> None:
    """The same readings, from a whole scan."""
    sectors = len(readings) - 1
    readings[1:] = np.clip(ranges, MIN_M, MAX_M)[[sector_beam(sector, sectors) for sector in range(sectors)]]
    balance(readings)


@inlined
def range_level(metres: float) -> int:
    """For a table: 0 under 0.25 m, and one more with each doubling, up to 5 from 4 m."""
    return int((metres >= 0.25) + (metres >= 0.5) + (metres >= 1.0) + (metres >= 2.0) + (metres >= 4.0))
