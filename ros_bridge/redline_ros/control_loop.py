"""Running a policy at its own period on the latest frame, under a watchdog. This knows nothing of ROS."""

import math
import time
from collections.abc import Callable

from redline.driving.live import LiveDriver
from redline.errors import UserError
from redline.formats.arrays import Array
from redline_ros.watchdog import Watchdog

STOP = (0.0, 0.0)
# A simulator's clock arrives before the frame of the same moment, which is worth waiting for.
_FRAME_LAG_S = 0.01
_ROUNDING_S = 1e-6


class _Timer:
    """Fires once a step without drift. After a gap, or a clock that went back, it starts afresh."""

    def __init__(self, period_s: float) -> None:
        self._period_s = period_s
        self._due = -math.inf

    def fires(self, now: float) -> bool:
        if not -2 * self._period_s < now - self._due < self._period_s - _ROUNDING_S:
            self._due = now
        if now < self._due - _ROUNDING_S:
            return False
        self._due += self._period_s
        return True


class ControlLoop:
    """Frames may come from any thread. One thread polls, every few milliseconds."""

    def __init__(
        self, driver: LiveDriver, watchdog: Watchdog, monotonic: Callable[[], float] = time.monotonic
    ) -> None:
        self._driver = driver
        self._watchdog = watchdog
        self._monotonic = monotonic
        self._timer = _Timer(self._driver.period_s)
        self._frame: Array | None = None
        self.stopped_because = watchdog.reason_to_stop()

    def on_frame(self, stamp: float, frame: Array) -> None:
        self._frame = frame
        self._watchdog.on_frame(stamp, has_line=self._driver.sees_line(frame))

    def poll(self) -> tuple[float, ...] | None:
        """The command to send now, if any. A stop is repeated, for a robot that connects late."""
        reason = self._watchdog.reason_to_stop()
        if bool(reason) != bool(self.stopped_because):
            self._timer = _Timer(self._driver.period_s)
            self._driver.reset()
        self.stopped_because = reason
        if reason or self._frame is None:
            return STOP if self._timer.fires(self._monotonic()) else None
        if not self._timer.fires(self._policy_time()):
            return None
        command = self._driver.command(self._frame)
        if not all(map(math.isfinite, command)):
            raise UserError(f"the policy gave a command that is not finite: {command}")
        return command

    def _policy_time(self) -> float:
        """A simulator may be slower than real time, and the policy's period is the simulator's."""
        if simulated := self._watchdog.simulated_times():
            stamp, clock = simulated
            return max(stamp, clock - _FRAME_LAG_S)
        return self._monotonic()
