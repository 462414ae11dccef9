"""When a robot must be stopped. This knows nothing of ROS."""

import math
import time
from collections.abc import Callable

# A tenth of a second short of the promised half, which leaves time to send the stop.
TIMEOUT_S = 0.4

NO_MASTER = "the ROS master does not answer"
NO_FRAMES = "no new frames are coming"
OLD_FRAMES = (
    f"the frames' stamps are over {TIMEOUT_S} s from both this machine's clock and the simulated one; "
    "the camera lags, or its clock needs synchronising"
)
NO_LINE = "the line is out of sight"


class Watchdog:
    """Allows driving only while the master, a frame and a sight of the line are all recent."""

    def __init__(
        self, monotonic: Callable[[], float] = time.monotonic, wall: Callable[[], float] = time.time
    ) -> None:
        self._monotonic = monotonic
        self._wall = wall
        self._master_at = self._arrived_at = self._line_at = -math.inf
        self._stamp = self._age = 0.0
        self._simulated_time = -math.inf
        self._is_simulated = False

    def on_master(self) -> None:
        """The master has answered. A transport without one calls this whenever it is connected."""
        self._master_at = self._monotonic()

    def on_clock(self, simulated_time: float) -> None:
        self._simulated_time = simulated_time

    def on_frame(self, stamp: float, *, has_line: bool) -> None:
        """`stamp` is in seconds of wall or simulated time. A camera that does not stamp gives 0."""
        # A frozen camera may send its last frame over and over.
        if stamp and stamp == self._stamp:
            return
        wall_age = abs(self._wall() - stamp) if stamp else 0.0
        simulated_age = abs(self._simulated_time - stamp)
        self._stamp = stamp
        self._is_simulated = simulated_age < wall_age
        self._age = min(wall_age, simulated_age)
        self._arrived_at = self._monotonic()
        if has_line:
            self._line_at = self._arrived_at - self._age

    def simulated_times(self) -> tuple[float, float] | None:
        """The latest frame's stamp and the simulator's clock, or None for a real camera."""
        return (self._stamp, self._simulated_time) if self._is_simulated else None

    def reason_to_stop(self) -> str | None:
        oldest = self._monotonic() - TIMEOUT_S
        if self._master_at < oldest:
            return NO_MASTER
        if self._age > TIMEOUT_S and self._arrived_at >= oldest:
            return OLD_FRAMES
        if self._arrived_at - self._age < oldest:
            return NO_FRAMES
        return NO_LINE if self._line_at < oldest else None
