"""A node that drives with a stored policy from any image topic, and stops the robot however it ends."""

import signal
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from redline.driving.live import LiveDriver
from redline.learning.policy import Policy
from redline_ros.control_loop import ControlLoop
from redline_ros.messages import rgb_pixels, twist_message
from redline_ros.node import leave, publisher, start_node, stay_with_master, subscriber
from redline_ros.ros import Clock, Image, Twist, rospy
from redline_ros.watchdog import Watchdog

# Each would end or suspend the process with its last command standing.
_SIGNALS = ("INT", "TERM", "HUP", "QUIT", "TSTP", "TTIN", "TTOU", "USR1", "USR2", "ALRM", "XCPU")
_POLL_SECONDS = 0.004
_MASTER_SECONDS = 0.1
_LAST_STOPS = 4
_LAST_STOP_SECONDS = 0.05


class DriverNode:
    """The main thread only polls and publishes. Whatever can block, even printing, is on another."""

    def __init__(self, driver: LiveDriver, image_topic: str, command_topic: str, clock_topic: str) -> None:
        self._watchdog = Watchdog()
        self._loop = ControlLoop(driver, self._watchdog)
        self._controls = driver.controls
        self._ending = False
        self._error: Exception | None = None
        self._said = self._loop.stopped_because
        self._sending = threading.Lock()
        self._halted = False
        self._commands = publisher(command_topic, Twist)
        subscriber(clock_topic, Clock, lambda message: self._watchdog.on_clock(message.clock.to_sec()))
        subscriber(image_topic, Image, partial(self._end_on_error, self._on_image))

    def run(self) -> None:
        for name in _SIGNALS:
            signal.signal(signal.Signals[f"SIG{name}"], self._end)
        # For `rosnode kill`, and for a new driver that takes this one's name.
        rospy.on_shutdown(self._halt)
        watch = partial(stay_with_master, self._on_master, _MASTER_SECONDS)
        threading.Thread(target=self._end_on_error, args=[watch], daemon=True).start()
        try:
            while not self._ending:
                if command := self._loop.poll():
                    self._send(command)
                time.sleep(_POLL_SECONDS)
        finally:
            self._halt()
            leave()
        if self._error:
            raise self._error

    def _end(self, *_: object) -> None:
        self._ending = True

    def _end_on_error(self, action: Callable[..., None], *arguments: Any) -> None:
        # rospy would log a callback's error and carry on.
        try:
            action(*arguments)
        except Exception as error:
            self._error = self._error or error
            self._end()

    def _on_image(self, image: Any) -> None:
        self._loop.on_frame(image.header.stamp.to_sec(), rgb_pixels(image))

    def _on_master(self) -> None:
        self._watchdog.on_master()
        if (reason := self._loop.stopped_because) != self._said:
            self._said = reason
            print(f"Stopped: {reason}." if reason else "Driving.", file=sys.stderr)

    def _send(self, command: tuple[float, ...]) -> None:
        twist = twist_message(command, self._controls)
        with self._sending:
            # Another thread may have halted while the policy was deciding.
            if not self._halted:
                self._commands.publish(twist)

    def _halt(self) -> None:
        self._end()
        with self._sending:
            if self._halted:
                return
            self._halted = True
            # Publishing only queues the message, so it needs time to leave.
            for _ in range(_LAST_STOPS):
                self._commands.publish(Twist())
                time.sleep(_LAST_STOP_SECONDS)


def drive(policy: Policy, image_topic: str, command_topic: str, clock_topic: str) -> None:
    driver = LiveDriver(policy)
    start_node("/redline_driver")
    DriverNode(driver, image_topic, command_topic, clock_topic).run()
