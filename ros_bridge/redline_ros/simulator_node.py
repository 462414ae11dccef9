"""A Gazebo simulator as a ROS node: `python -m redline_ros.simulator_node [NAME]`.

Paused, it is in lock-step: a command stamped with the current time makes exactly one step.
"""

import logging
import math
import re
import socket
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from redline.driving.scene import Scene
from redline.driving.spec import DEFAULT_PERIOD_S
from redline.driving.vehicles.base import Vehicle, actuate
from redline.kernels.records import new_records
from redline.runtime.service import log_as_json, show_life
from redline.spec.laps import DEFAULT_CAR, VEHICLES
from redline_gazebo.child import ChildError
from redline_gazebo.server import GazeboServer, Moment, gazebo_prefix
from redline_gazebo.world import Quality
from redline_ros import messages
from redline_ros.graph import LEASED, SIMULATORS, ask, master_uri
from redline_ros.node import caller_of, publisher, start_node, stay_with_master, subscriber
from redline_ros.ros import Clock, Image, LaserScan, Odometry, SetMap, Trigger, Twist, TwistStamped, rospy

_LEASE_SECONDS = 8.0
log = logging.getLogger(__name__)


class SimulatorNode:
    def __init__(self, namespace: str, clock_topic: str, quality: Quality) -> None:
        self._namespace, self._quality = namespace, quality
        self._lock, self._lease_lock, self._report_lock = (
            threading.RLock(),
            threading.Lock(),
            threading.Lock(),
        )
        self._server: GazeboServer | None = None
        self._loaded = b""
        self._holder, self._held_until = "", 0.0
        self._now = 0
        self._fit(DEFAULT_CAR, DEFAULT_PERIOD_S)
        self._running = threading.Event()
        self._clock = publisher(clock_topic, Clock)
        kinds = {
            messages.ODOMETRY: Odometry,
            messages.SCAN: LaserScan,
            messages.FRAME: Image,
            messages.ROWS: Image,
        }
        self._out = {topic: publisher(f"{namespace}/{topic}", kind) for topic, kind in kinds.items()}
        subscriber(f"{namespace}/{messages.STEP}", TwistStamped, self._on_step)
        subscriber(f"{namespace}/cmd_vel", Twist, self._on_command)
        rospy.Service(f"{namespace}/acquire", Trigger, self._acquire)
        rospy.Service(f"{namespace}/renew", Trigger, self._renew)
        rospy.Service(f"{namespace}/set_pose", SetMap, self._set_pose)
        actions: dict[str, Callable[[Any], object]] = {
            "load": lambda request: self.load(rospy.get_param(f"{caller_of(request)}/scene").data),
            "release": lambda _: self._release(),
            "reset": lambda _: self.reset(),
            "pause": lambda _: self._running.clear(),
            "unpause": lambda _: self.unpause(),
        }
        for name, action in actions.items():
            rospy.Service(
                f"{namespace}/{name}", Trigger, lambda request, action=action: self._serve(action, request)
            )
        threading.Thread(target=self._run_freely, daemon=True).start()

    def _fit(self, car: str, period_s: float) -> None:
        """The car that free running moves. In lock-step the worker has applied its limits already."""
        self._vehicle: Vehicle = VEHICLES[car]
        self._params = self._vehicle.params(period_s)
        self._states = new_records(self._vehicle.state_dtype, 1)
        self._period_s = period_s

    def _may(self, request: Any) -> bool:
        return self._holder in ("", caller_of(request)) or time.monotonic() > self._held_until

    def _acquire(self, request: Any) -> tuple[bool, str]:
        with self._lease_lock:
            if self._may(request):
                self._holder = caller_of(request)
                self._running.clear()
            return self._renew(request)

    def _release(self) -> None:
        self._holder = ""
        self.report()

    def report(self) -> None:
        with self._report_lock:
            leased = bool(self._holder) and time.monotonic() < self._held_until
            ask(master_uri(), "setParam", f"{self._namespace}/{LEASED}", leased)
        show_life()

    def _renew(self, request: Any) -> tuple[bool, str]:
        if self._holder != caller_of(request):
            return False, "the simulator is not yours"
        self._held_until = time.monotonic() + _LEASE_SECONDS
        return True, ""

    def _serve(self, action: Callable[[Any], object], request: Any) -> tuple[bool, str]:
        """On success, the message is the simulated time in nanoseconds."""
        if not self._may(request):
            return False, f"the simulator is leased to {self._holder}"
        with self._lock:
            try:
                action(request)
            except ChildError as error:
                self._give_up(error)
                return False, str(error)
            return True, str(self._now)

    def _give_up(self, error: ChildError) -> None:
        log.error("Gazebo failed: %s", error)
        self._release()
        self.close()

    def _gazebo(self) -> GazeboServer:
        if self._server is None:
            raise ChildError("no scene is loaded")
        return self._server

    def load(self, scene: bytes) -> None:
        """A process holds one world, so another scene gets another process."""
        if scene != self._loaded or not self._gazebo().alive:
            self.close()
            self._server, self._loaded = GazeboServer(Scene.from_bytes(scene), self._quality), scene
            self._fit(self._server.scene.car, self._server.scene.period_s)

    def reset(self) -> None:
        track = self._gazebo().scene.track
        self._place(float(track.points[0, 0]), float(track.points[0, 1]), float(np.angle(track.tangents[0])))

    def unpause(self) -> None:
        self._running.set()

    def _set_pose(self, request: Any) -> bool:
        pose = messages.planar_pose(request.initial_pose.pose.pose)
        return all(map(math.isfinite, pose)) and self._serve(lambda _: self._place(*pose), request)[0]

    def _place(self, x: float, y: float, yaw: float) -> None:
        self._states[:] = 0
        self._publish(self._gazebo().place(x, y, yaw), 0.0, 0.0)

    def _on_step(self, command: Any) -> None:
        with self._lock:
            if (
                self._may(command)
                and command.header.stamp.to_nsec() == self._now
                and not self._running.is_set()
            ):
                self._step(command.twist.linear.x, command.twist.angular.z)

    def _on_command(self, twist: Any) -> None:
        command = messages.command_in(twist, self._vehicle.controls)
        if self._may(twist) and all(map(math.isfinite, command)):
            self._states["command"] = command

    def _step(self, v: float, w: float) -> None:
        if not math.isfinite(v + w):
            v = w = 0.0
        try:
            self._publish(self._gazebo().step(v, w), v, w)
        except ChildError as error:
            self._give_up(error)

    def _run_freely(self) -> None:
        while self._running.wait():
            began = time.monotonic()
            with self._lock:
                if self._running.is_set():
                    state = self._states[0]
                    actuate(self._params, state)
                    self._step(float(state.car.v), float(state.car.w))
            time.sleep(max(began + self._period_s - time.monotonic(), 0.001))

    def _publish(self, moment: Moment, v: float, w: float) -> None:
        # Our own count, because Gazebo's clock starts again with each scene.
        now = self._now = self._now + round(self._period_s * 1e9)
        if moment.image is not None:
            topic = messages.ROWS if self._gazebo().scene.rows else messages.FRAME
            self._out[topic].publish(messages.image_message(now, moment.image))
        if moment.ranges is not None:
            laser = self._gazebo().scene.scanner
            angles = (-laser.span_rad / 2, laser.span_rad / 2, laser.span_rad / (laser.beams - 1))
            limits = (0, self._period_s, laser.min_m, laser.range_m)
            self._out[messages.SCAN].publish(
                messages.header(now, "laser"), *angles, *limits, moment.ranges, []
            )
        odometry = Odometry(header=messages.header(now, "odom"), child_frame_id="base_link")
        odometry.pose.pose = messages.pose_message(*moment.pose)
        odometry.twist.twist.linear.x, odometry.twist.twist.angular.z = v, w
        self._out[messages.ODOMETRY].publish(odometry)
        self._clock.publish(odometry.header.stamp)

    def close(self) -> None:
        self._running.clear()
        server, self._server, self._loaded = self._server, None, b""
        if server:
            server.close()


def serve(namespace: str, scene: Scene | None = None, quality: Quality | None = None) -> None:
    """With a scene, it runs freely from the start. Without, it waits for a worker to lease it."""
    gazebo_prefix()
    start_node(namespace)
    node = SimulatorNode(namespace, "/clock" if scene else f"{namespace}/clock", quality or Quality())
    try:
        if scene:
            node.load(scene.to_bytes())
            node.reset()
            node.unpause()
        stay_with_master(node.report)
    finally:
        node.close()


if __name__ == "__main__":
    log_as_json()
    serve(SIMULATORS + "sim_" + re.sub(r"\W", "_", sys.argv[1] if sys.argv[1:] else socket.gethostname()))
