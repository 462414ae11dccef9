"""A worker's end of a leased simulator. It lives in a child process, since rospy calls can hang."""

import os
import secrets
import threading
import time
import xmlrpc.client
from contextlib import suppress
from functools import partial
from typing import Any

from redline_ros import messages
from redline_ros.node import publisher, start_node, subscriber
from redline_ros.ros import (
    Image,
    LaserScan,
    Odometry,
    PolygonStamped,
    SetMap,
    SetMapRequest,
    Trigger,
    TwistStamped,
    rospy,
)

_RENEW_SECONDS = 1.0
_SILENCE_SECONDS = 8.0
_STEP_SECONDS = 10
_SOURCES: dict[str, tuple[str, Any, Any]] = {
    "pose": (messages.ODOMETRY, Odometry, lambda odometry: messages.planar_pose(odometry.pose.pose)),
    "points": (messages.POINTS, PolygonStamped, lambda found: [point.x for point in found.polygon.points]),
    "frame": (messages.FRAME, Image, lambda image: image.data),
    "ranges": (messages.SCAN, LaserScan, lambda scan: scan.ranges),
}


class Link:
    def __init__(self) -> None:
        start_node(f"/worker_{secrets.token_hex(6)}")
        self._arrived = threading.Condition()
        self._latest: dict[str, tuple[int, Any]] = {}
        self._subscribed: dict[str, Any] = {}
        self._wanted: list[str] = []
        self._due = 0

    def _trigger(self, service: str) -> str:
        answer = rospy.ServiceProxy(f"{self._namespace}/{service}", Trigger)()
        if not answer.success:
            raise ConnectionError(f"{service}: {answer.message}")
        return str(answer.message)

    def acquire(self, namespaces: list[str]) -> bool:
        for self._namespace in namespaces:
            with suppress(ConnectionError, rospy.ServiceException):
                self._trigger("acquire")
                self._renewed = time.monotonic()
                # Latched, so that the first command waits for the simulator to connect.
                self._commands = publisher(f"{self._namespace}/{messages.STEP}", TwistStamped, latch=True)
                for keep in (self._keep_renewing, self._keep_watch):
                    threading.Thread(target=keep, daemon=True).start()
                return True
        return False

    def _keep_renewing(self) -> None:
        while True:
            with suppress(Exception):
                self._trigger("renew")
                self._renewed = time.monotonic()
            time.sleep(_RENEW_SECONDS)

    def _keep_watch(self) -> None:
        while time.monotonic() - self._renewed < _SILENCE_SECONDS:
            time.sleep(_RENEW_SECONDS)
        os._exit(1)

    def load(self, scene: bytes, sensors: list[str]) -> None:
        self._wanted = ["pose", *sensors]
        for name in self._wanted - self._subscribed.keys():
            topic, kind, _ = _SOURCES[name]
            self._subscribed[name] = subscriber(
                f"{self._namespace}/{topic}", kind, partial(self._receive, name)
            )
        rospy.set_param("~scene", xmlrpc.client.Binary(scene))
        try:
            self._trigger("load")
        finally:
            rospy.delete_param(rospy.get_name())

    def _receive(self, name: str, message: Any) -> None:
        with self._arrived:
            self._latest[name] = (message.header.stamp.to_nsec(), _SOURCES[name][2](message))
            if not self._late():
                self._arrived.notify()

    def _late(self) -> list[str]:
        """The sources whose latest message is not yet the answer to the last request."""
        stamps = {name: self._latest.get(name, (-1,))[0] for name in self._wanted}
        return [name for name, stamp in stamps.items() if stamp != self._due]

    def _collect(self, seconds: float) -> dict[str, Any]:
        with self._arrived:
            if not self._arrived.wait_for(lambda: not self._late(), seconds):
                raise TimeoutError(f"no {' or '.join(self._late())} came")
            return {name: self._latest[name][1] for name in self._wanted}

    def place(self, x: float, y: float, yaw: float) -> dict[str, Any]:
        request = SetMapRequest()
        request.initial_pose.pose.pose = messages.pose_message(x, y, yaw)
        deadline = time.monotonic() + _STEP_SECONDS
        # A topic that has only just connected misses the answer, and placing again does no harm.
        while True:
            if not rospy.ServiceProxy(f"{self._namespace}/set_pose", SetMap)(request).success:
                raise ConnectionError("the simulator could not place the car")
            self._due = int(self._trigger("pause"))
            try:
                return self._collect(0.5)
            except TimeoutError:
                if time.monotonic() > deadline:
                    raise

    def step(self, v: float, w: float, nanoseconds: int) -> dict[str, Any]:
        command = TwistStamped(header=messages.header(self._due))
        command.twist.linear.x, command.twist.angular.z = v, w
        self._due += nanoseconds
        self._commands.publish(command)
        return self._collect(_STEP_SECONDS)

    def release(self) -> None:
        with suppress(ConnectionError, rospy.ServiceException):
            self._trigger("release")
        rospy.signal_shutdown("released")
