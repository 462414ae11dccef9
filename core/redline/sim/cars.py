"""How a car moves under a command, and when its body touches a wall."""

from typing import NamedTuple

from redline.compiled import Array, Record, inlined
from redline.sim.course import NEAR_CELLS, beside, cell_at

STEP_S = 0.05
HALF_LENGTH_M = 0.99 / 2
HALF_WIDTH_M = 0.36 / 2
_CORNER_M = (HALF_LENGTH_M**2 + HALF_WIDTH_M**2) ** 0.5


class Car(NamedTuple):
    half_length: float = HALF_LENGTH_M
    half_width: float = HALF_WIDTH_M
    round: bool = False
    laser_ahead: float = 0.5


CARS = {"planar": Car()}


@inlined
def obey(drive: Record) -> None:
    """Turn the command into the speeds that the car holds for this step."""
    drive.v = drive.command_v
    drive.w = drive.command_w


@inlined
def roll(drive: Record) -> None:
    """Move one step along the arc given by the car's speeds."""
    half = 0.5 * STEP_S * drive.w
    # Taylor series, exact to rounding up to the 10 rad/s that a command may ask for. They are quicker
    # than sin and cos, and give the same bits on every machine.
    h2 = half * half
    h4 = h2 * h2
    sinc = (1 - h2 * (1 / 6)) + h4 * ((1 / 120 - h2 * (1 / 5040)) + h4 * (1 / 362880 - h2 * (1 / 39916800)))
    cos = (1 - h2 * 0.5) + h4 * ((1 / 24 - h2 * (1 / 720)) + h4 * (1 / 40320 - h2 * (1 / 3628800)))
    sin = sinc * half
    chord_x = drive.cos * cos - drive.sin * sin
    chord_y = drive.sin * cos + drive.cos * sin
    chord = drive.v * STEP_S * sinc
    drive.x += chord * chord_x
    drive.y += chord * chord_y
    drive.cos = chord_x * cos - chord_y * sin
    drive.sin = chord_y * cos + chord_x * sin


@inlined
def from_car(drive: Record, x: float, y: float) -> tuple[float, float]:
    """A point's distance ahead of the car's centre, and to its left."""
    x, y = x - drive.x, y - drive.y
    return x * drive.cos + y * drive.sin, y * drive.cos - x * drive.sin


@inlined
def _cuts_body(ax: float, ay: float, bx: float, by: float) -> bool:
    """Whether a segment in the car's frame meets the body: no axis of either separates them."""
    if min(ax, bx) > HALF_LENGTH_M or max(ax, bx) < -HALF_LENGTH_M:
        return False
    if min(ay, by) > HALF_WIDTH_M or max(ay, by) < -HALF_WIDTH_M:
        return False
    return abs(ax * by - ay * bx) <= HALF_LENGTH_M * abs(by - ay) + HALF_WIDTH_M * abs(bx - ax)


@inlined
def touches_wall(cells: Array, drive: Record) -> bool:
    here = cell_at(cells, drive.cell)
    if abs(drive.offset) + _CORNER_M + 0.01 < here.clearance:
        return False
    if drive.offset > here.left or -drive.offset > here.right:
        return True
    side = 1.0 if here.left - drive.offset < here.right + drive.offset else -1.0
    both = here.left + here.right < 4.0 * _CORNER_M
    return _touches_side(cells, drive, side) or (both and _touches_side(cells, drive, -side))


@inlined
def _touches_side(cells: Array, drive: Record, side: float) -> bool:
    for step in (1, -1):
        index = drive.cell + (step < 0)
        ax, ay = _wall_point(cells, drive, index, side)
        for _ in range(NEAR_CELLS):
            index += step
            bx, by = _wall_point(cells, drive, index, side)
            if _cuts_body(ax, ay, bx, by):
                return True
            distance = bx * bx + by * by
            if distance > _CORNER_M**2 and distance > ax * ax + ay * ay:
                break
            ax, ay = bx, by
    return False


@inlined
def _wall_point(cells: Array, drive: Record, index: int, side: float) -> tuple[float, float]:
    cell = cell_at(cells, index)
    x, y = beside(cell, cell.left if side > 0.0 else -cell.right)
    return from_car(drive, x, y)
