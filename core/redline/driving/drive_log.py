"""A log of a car's commands and poses, as a table of text."""

from dataclasses import dataclass

import numpy as np

from redline.errors import UserError
from redline.formats.arrays import Array
from redline.formats.tables import named_numbers

COLUMNS = ("t", "x", "y", "yaw", "speed", "steering")
MAX_LOG_BYTES = 20_000_000
_PERIODS_S = (0.02, 0.025, 0.04, 0.05, 0.1)
_FEWEST_ROWS = 100
# Beyond these the log has a gap, or the car was picked up.
_GAP_PERIODS = 3
_JUMP_M_S = 30.0


@dataclass(frozen=True)
class DriveLog:
    """Evenly spaced in time."""

    period_s: float
    # x + iy, and the yaw without its jumps of a full turn.
    positions: Array
    yaws: Array
    # The speed and the steering angle asked for from each row until the next.
    commands: Array
    # True where a row does not follow from the one before.
    breaks: Array

    @property
    def states(self) -> Array:
        """Columns x, y, cos, sin, speed, yaw rate and sideslip."""
        velocity = np.gradient(self.positions, self.period_s)
        heading = np.exp(1j * self.yaws)
        pose = (self.positions.real, self.positions.imag, heading.real, heading.imag)
        rates = (np.abs(velocity), np.gradient(self.yaws, self.period_s), np.angle(velocity / heading))
        return np.column_stack([*pose, *rates])


def read_log(data: bytes) -> DriveLog:
    numbers, lines = named_numbers(data, COLUMNS)
    if len(numbers) < _FEWEST_ROWS:
        raise UserError(f"a log needs at least {_FEWEST_ROWS} rows, and this has {len(numbers)}")
    times, x, y, yaw, _, steering = numbers.T
    times = times - times[0]
    for row in np.flatnonzero(np.diff(times) <= 0)[:1]:
        raise UserError(f"line {lines[row + 1]}: t should rise from row to row")
    spacing = float(np.median(np.diff(times)))
    if spacing > 1.1 * _PERIODS_S[-1]:
        raise UserError(
            f"rows are {spacing:g} s apart; t should be in seconds, with 10 rows a second or more"
        )
    if np.abs(steering).max() > np.pi / 2 or np.median(np.abs(np.diff(yaw))) > 10 * spacing:
        raise UserError("yaw and steering should be in radians, and these look like degrees")
    period_s = min(_PERIODS_S, key=lambda period: abs(period - spacing))
    # Long gaps are closed up, so that time and memory follow the rows.
    gaps = np.diff(times) > _GAP_PERIODS * max(spacing, period_s)
    steps = np.where(gaps, period_s, np.diff(times))
    times = np.concatenate([[0.0], steps.cumsum()])
    broken = gaps | (np.hypot(np.diff(x), np.diff(y)) > _JUMP_M_S * steps)
    even = np.arange(int(times[-1] / period_s + 1e-6) + 1) * period_s
    # The command that holds in the middle of each period, which a row's jitter does not change.
    rows = np.searchsorted(times, even + period_s / 2, side="right") - 1
    return DriveLog(
        period_s,
        np.interp(even, times, x - x[0] + 1j * (y - y[0])),
        np.interp(even, times, np.unwrap(yaw)),
        np.ascontiguousarray(numbers[rows, 4:]),
        np.diff(np.interp(even, times, np.concatenate([[0], broken.cumsum()])), prepend=0) > 0,
    )
