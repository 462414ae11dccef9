"""The rules for stopping a robot and the policy's period, on a clock that the test turns."""

import math

import numpy as np
import pytest

from redline.driving.live import LiveDriver
from redline.errors import UserError
from redline_ros import watchdog
from redline_ros.control_loop import STOP, ControlLoop
from tests.support import trained

EPOCH = 1.8e9


def frame_with_line(column):
    frame = np.zeros((480, 640, 3), np.uint8)
    frame[:, column : column + 20, 0] = 255
    return frame


LINE = frame_with_line(250)
NO_LINE = np.zeros_like(LINE)


class Bench:
    def __init__(self):
        self.ms = 0
        self.watchdog = watchdog.Watchdog(self.seconds, self.wall)
        driver = LiveDriver(trained(agent={"kind": "pid"}))
        self.loop = ControlLoop(driver, self.watchdog, self.seconds)

    def seconds(self):
        return self.ms / 1000

    def wall(self):
        return EPOCH + self.seconds()

    def run(self, ms, *, every=50, frame=LINE, stamp=None, clock=None, master=True):
        """The commands sent, by the millisecond of this call."""
        sent = {}
        for elapsed in range(ms):
            if master:
                self.watchdog.on_master()
            if clock:
                self.watchdog.on_clock(clock())
            if frame is not None and self.ms % every == 0:
                self.loop.on_frame((stamp or self.wall)(), frame)
            if command := self.loop.poll():
                sent[elapsed] = command
            self.ms += 1
        return sent


def drives_throughout(sent):
    return sent and STOP not in sent.values()


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (lambda _: {"frame": None}, watchdog.NO_FRAMES),
        (lambda bench: {"stamp": lambda frozen=bench.wall(): frozen}, watchdog.NO_FRAMES),  # noqa: B008
        (lambda bench: {"stamp": lambda: bench.wall() - 60}, watchdog.OLD_FRAMES),
        (lambda bench: {"stamp": lambda: bench.wall() + 60}, watchdog.OLD_FRAMES),
        (lambda _: {"frame": NO_LINE}, watchdog.NO_LINE),
        (lambda _: {"master": False}, watchdog.NO_MASTER),
    ],
    ids=["no frames", "frozen", "old", "from the future", "no line", "no master"],
)
def test_a_fault_stops_the_robot_within_half_a_second_until_it_passes(fault, reason):
    bench = Bench()
    assert drives_throughout(bench.run(1000))
    sent = bench.run(5000, **fault(bench))
    assert min(ms for ms, command in sent.items() if command == STOP) < 450
    assert {command for ms, command in sent.items() if ms >= 450} == {STOP}
    assert bench.loop.stopped_because == reason
    assert drives_throughout(bench.run(1000))


@pytest.mark.parametrize("frame", [None, NO_LINE], ids=["no frames", "no line"])
def test_the_robot_does_not_start_blind(frame):
    assert set(Bench().run(1000, frame=frame).values()) == {STOP}


def test_a_short_gap_in_the_line_is_driven_through():
    bench = Bench()
    bench.run(1000)
    assert drives_throughout(bench.run(300, frame=NO_LINE))


def test_a_frames_age_counts_from_its_capture():
    bench = Bench()
    bench.run(1001, stamp=lambda: bench.wall() - 0.3)
    assert bench.run(120, frame=None).popitem()[1] == STOP


def test_frames_are_judged_by_the_clock_that_stamped_them():
    bench = Bench()

    def clock():
        return 100 + bench.seconds()

    assert set(bench.run(1000, stamp=clock).values()) == {STOP}
    assert drives_throughout(bench.run(1000, stamp=clock, clock=clock))
    assert set(bench.run(1000, stamp=lambda: clock() - 60, clock=clock).values()) == {STOP}
    # A real camera beside a simulator, and one that stamps nothing.
    assert drives_throughout(bench.run(1000, clock=clock))
    assert drives_throughout(bench.run(1000, stamp=lambda: 0.0))


@pytest.mark.parametrize("every", [5, 33, 50, 200])
def test_the_policy_runs_every_50_ms_at_any_frame_rate(every):
    sent = Bench().run(2000, every=every)
    assert drives_throughout(sent) and list(sent) == list(range(0, 2000, 50))


def test_in_a_slow_simulator_the_policy_runs_once_a_step_as_its_frame_arrives():
    bench = Bench()
    # A step takes 120 ms, and its clock is heard 20 ms before its frame.
    sent = bench.run(
        2400,
        every=120,
        stamp=lambda: 1 + bench.ms // 120 * 0.05,
        clock=lambda: 1 + (bench.ms + 20) // 120 * 0.05,
    )
    assert drives_throughout(sent) and list(sent) == list(range(0, 2400, 120))


def test_after_a_stop_the_policy_starts_afresh():
    bench = Bench()
    bench.run(1000, frame=frame_with_line(600))
    bench.run(1000, frame=None)
    assert bench.run(200) == Bench().run(200)


def test_a_command_that_is_not_finite_is_never_sent(monkeypatch):
    bench = Bench()
    monkeypatch.setattr(LiveDriver, "command", lambda *_: (math.nan, 0.0))
    with pytest.raises(UserError, match="not finite"):
        bench.run(1)
