"""How a car moves under a command, and when its body touches a wall."""

import numpy as np

from redline.driving.tracks.cells import NEAR_CELLS, beside, cell_at
from redline.kernels.jit import Array, Record, inlined

STEP_S = 0.05


@inlined
def scaled_command(rules: Record, drive: Record, speed: float, turn: float) -> None:
    """From a continuous action, whose ±1 span standing still to top speed, and full right to full left."""
    drive.command_v = 0.5 * rules.top_speed * (min(max(speed, -1.0), 1.0) + 1.0)
    drive.command_w = rules.top_turn * min(max(turn, -1.0), 1.0)


@inlined
def apply_limits(rules: Record, drive: Record) -> None:
    """Turn the command into the speeds that the car holds for this step."""
    v, w = drive.command_v, drive.command_w
    if rules.delay:
        slot, waiting = 2 * (drive.episode_steps % rules.delay), drive.episode_steps < rules.delay
        v, w = (0.0, 0.0) if waiting else (drive.delayed[slot], drive.delayed[slot + 1])
        drive.delayed[slot], drive.delayed[slot + 1] = drive.command_v, drive.command_w
    if rules.grip:
        wanted = (min(max(v, 0.0), rules.top_speed) - drive.v) * (1.0 / STEP_S)
        change = min(max(wanted, -rules.grip), rules.thrust)
        w = min(max(w, -rules.top_turn), rules.top_turn)
        cornering = (drive.v + max(change, 0.0) * STEP_S) * w
        share = rules.grip / max(np.sqrt(change * change + cornering * cornering), rules.grip)
        v, w = drive.v + share * change * STEP_S, share * w
    drive.v, drive.w = v, w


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
def _cuts_body(rules: Record, ax: float, ay: float, bx: float, by: float) -> bool:
    """Whether a segment in the car's frame meets the body: no axis of either separates them."""
    length, width = rules.half_length, rules.half_width
    if rules.round:
        dx, dy = bx - ax, by - ay
        along = min(max(-(ax * dx + ay * dy) / (dx * dx + dy * dy), 0.0), 1.0)
        return bool((ax + along * dx) ** 2 + (ay + along * dy) ** 2 <= width * width)
    if min(ax, bx) > length or max(ax, bx) < -length:
        return False
    if min(ay, by) > width or max(ay, by) < -width:
        return False
    return bool(abs(ax * by - ay * bx) <= length * abs(by - ay) + width * abs(bx - ax))


@inlined
def touches_wall(cells: Array, rules: Record, drive: Record) -> bool:
    here = cell_at(cells, drive.cell)
    if abs(drive.offset) + rules.corner + 0.01 < here.clearance:
        return False
    if drive.offset > here.left or -drive.offset > here.right:
        return True
    side = 1.0 if here.left - drive.offset < here.right + drive.offset else -1.0
    both = here.left + here.right < 4.0 * rules.corner
    return _touches_side(cells, rules, drive, side) or (both and _touches_side(cells, rules, drive, -side))


@inlined
def _touches_side(cells: Array, rules: Record, drive: Record, side: float) -> bool:
    for step in (1, -1):
        index = drive.cell + (step < 0)
        ax, ay = _wall_point(cells, drive, index, side)
        for _ in range(NEAR_CELLS):
            index += step
            bx, by = _wall_point(cells, drive, index, side)
            if _cuts_body(rules, ax, ay, bx, by):
                return True
            distance = bx * bx + by * by
            if distance > rules.corner**2 and distance > ax * ax + ay * ay:
                break
            ax, ay = bx, by
    return False


@inlined
def _wall_point(cells: Array, drive: Record, index: int, side: float) -> tuple[float, float]:
    cell = cell_at(cells, index)
    x, y = beside(cell, cell.left if side > 0.0 else -cell.right)
    return from_car(drive, x, y)
