"""Turning an attempt's steps into lap times as they come, in chunks of any size."""

import numpy as np

from redline.driving.state import Ending
from redline.formats.arrays import Array, Arrays
from redline.kernels.records import Record, array_of, assign_by_name


class _Progress(Record):
    attempt: int
    ending: int
    # The rows of the trace so far, the metres travelled at the last, and the most at any.
    rows: int
    travelled: float
    furthest: float
    # The laps completed, and the time at which the next began.
    completed: int
    began: float


class LapFigures(Record):
    seconds: float
    max_deviation: float
    mean_deviation: float
    mean_speed: float


class _Rows:
    """An array that grows at its end."""

    def __init__(self) -> None:
        self._buffer: Array = np.empty(0)
        self._count = 0

    @property
    def array(self) -> Array:
        return self._buffer[: self._count]

    def add(self, rows: Array) -> None:
        end = self._count + len(rows)
        if end > len(self._buffer):
            grown = np.empty(max(end, 2 * self._count), rows.dtype)
            if self._count:
                grown[: self._count] = self.array
            self._buffer = grown
        self._buffer[self._count : end] = rows
        self._count = end


class LapTimer:
    """Times one attempt. It keeps the trace too, unless that has more than `keep_rows` rows."""

    def __init__(self, attempt: int, laps: int, length_m: float, period_s: float, keep_rows: int = 0) -> None:
        self.progress = _Progress.blank(attempt=attempt, furthest=-np.inf)
        self.figures = LapFigures.zeros(laps)
        self._length_m = length_m
        self._period_s = period_s
        self._keep_rows = keep_rows
        self._trace = _Rows()
        # Of this lap alone. Running sums would round a mean differently from NumPy's pairwise one.
        self._deviations = _Rows()
        self._speeds = _Rows()

    @property
    def trace(self) -> Array:
        """Empty if it was too long to keep."""
        return self._trace.array

    def add(self, rows: Array, ending: Ending) -> None:
        """The next rows of the trace, and how the attempt stands after the last."""
        progress = self.progress
        travelled = rows["travelled"]
        furthest = np.maximum.accumulate(travelled)
        # The start is no step of any lap.
        first = 0 if progress.rows else 1
        while progress.completed < len(self.figures):
            mark = (progress.completed + 1) * self._length_m
            crossing = int(np.searchsorted(furthest, mark))
            self._deviations.add(np.abs(rows["offset"][first : crossing + 1]))
            self._speeds.add(rows["v"][first : crossing + 1])
            failed = ending not in (Ending.RUNNING, Ending.FINISHED)
            if crossing == len(rows) or (failed and crossing == len(rows) - 1):
                if ending != Ending.RUNNING:
                    self._close_lap(progress.began)
                break
            before = travelled[crossing - 1] if crossing else progress.travelled
            overshoot = (travelled[crossing] - mark) / (travelled[crossing] - before)
            self._close_lap(self._period_s * (progress.rows + crossing - overshoot))
            progress.completed += 1
            first = crossing + 1
        progress.rows += len(rows)
        progress.travelled = travelled[-1]
        progress.furthest = max(progress.furthest, furthest[-1])
        progress.ending = ending
        if progress.rows <= self._keep_rows:
            self._trace.add(rows)
        else:
            self._trace = _Rows()

    def _close_lap(self, ended: float) -> None:
        deviations = self._deviations.array
        figures = self.figures[self.progress.completed]
        figures.seconds = ended - self.progress.began
        figures.max_deviation = deviations.max()
        figures.mean_deviation = deviations.mean()
        figures.mean_speed = self._speeds.array.mean()
        self.progress.began = ended
        self._deviations = _Rows()
        self._speeds = _Rows()

    def _growing(self) -> dict[str, _Rows]:
        return {"trace": self._trace, "deviations": self._deviations, "speeds": self._speeds}

    def state(self, prefix: str) -> Arrays:
        """Views, which hold until the next `add`."""
        parts = {"progress": array_of(self.progress), "figures": self.figures}
        parts |= {name: rows.array for name, rows in self._growing().items()}
        return {f"{prefix}.{name}": part for name, part in parts.items()}

    def restore(self, state: Arrays, prefix: str) -> None:
        """Into a new timer."""
        assign_by_name(array_of(self.progress), state[f"{prefix}.progress"])
        assign_by_name(self.figures, state[f"{prefix}.figures"])
        for name, rows in self._growing().items():
            rows.add(state[f"{prefix}.{name}"])
