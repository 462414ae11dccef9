"""gz-sim in this process, stepped from Python. Runs in Gazebo's own interpreter, one world per process."""

import math
import os
import subprocess
import threading
from functools import partial
from typing import Any

import gz.math
import gz.sim
import gz.transport
from gz.msgs.image_pb2 import Image
from gz.msgs.laserscan_pb2 import LaserScan

_MESSAGES = {"camera": Image, "laser": LaserScan}
_SENSOR_SECONDS = 8.0
_WARM_UP_STEPS = 60

# x, y and yaw, and what each sensor gave.
Moment = tuple[tuple[float, float, float], dict[str, Any]]


def _open_display() -> None:
    """A virtual screen that ends with this process."""
    server = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "16x16x24"]
    screen = subprocess.Popen(["setpriv", "--pdeathsig", "TERM", *server], stdout=subprocess.PIPE, text=True)
    assert screen.stdout
    os.environ["DISPLAY"] = f":{screen.stdout.readline().strip()}"


class Gazebo:
    def load(self, world: str, sensors: list[str], physics_s: float, iterations: int) -> None:
        """`iterations` of the physics make one control step."""
        _open_display()
        self._sensors, self._physics_s, self._iterations = sensors, physics_s, iterations
        self._arrived = threading.Condition()
        self._latest: dict[str, tuple[int, Any]] = {}
        self._car: Any = None
        self._teleport: Any = None
        self._set_speeds(0.0, 0.0)
        self._node = gz.transport.Node()
        for sensor in sensors:
            self._node.subscribe(_MESSAGES[sensor], f"/{sensor}", partial(self._receive, sensor))
        self._fixture = gz.sim.TestFixture(world)
        self._fixture.on_pre_update(self._command)
        self._fixture.on_post_update(self._observe)
        self._fixture.finalize()
        self._server = self._fixture.server()
        # The renderer starts late and may skip a frame.
        on_time = 0
        for _ in range(_WARM_UP_STEPS):
            on_time = on_time + 1 if self._advance(0.5) else 0
            if on_time == 3:
                return
        raise TimeoutError("the renderer did not start")

    def step(self, v: float, w: float) -> Moment:
        self._set_speeds(v, w)
        if not self._advance(_SENSOR_SECONDS):
            raise TimeoutError("a sensor fell silent")
        return self._pose, {sensor: data for sensor, (_, data) in self._latest.items()}

    def place(self, x: float, y: float, yaw: float) -> Moment:
        self._teleport = gz.math.Pose3d(x, y, 0, 0, 0, yaw)
        return self.step(0.0, 0.0)

    def _set_speeds(self, v: float, w: float) -> None:
        # The physics moves straight and then turns. Aiming along the chord makes that an arc.
        half = 0.5 * w * self._physics_s
        self._linear = gz.math.Vector3d(v * math.cos(half), v * math.sin(half), 0)
        self._angular = gz.math.Vector3d(0, 0, w)

    def _advance(self, patience: float) -> bool:
        self._left = self._iterations
        self._server.run(True, self._iterations, False)
        with self._arrived:
            return self._arrived.wait_for(
                lambda: all(self._latest.get(sensor, (-1,))[0] == self._time for sensor in self._sensors),
                patience,
            )

    def _command(self, _: Any, ecm: Any) -> None:
        if self._car is None:
            self._car = gz.sim.Model(gz.sim.World(gz.sim.world_entity(ecm)).model_by_name(ecm, "car"))
            self._body = gz.sim.Link(self._car.canonical_link(ecm))
        if self._teleport is not None:
            self._car.set_world_pose_cmd(ecm, self._teleport)
            self._teleport = None
        self._body.set_linear_velocity(ecm, self._linear)
        self._body.set_angular_velocity(ecm, self._angular)

    def _observe(self, info: Any, ecm: Any) -> None:
        self._left -= 1
        if not self._left:
            pose = self._body.world_pose(ecm)
            self._time = round(info.sim_time.total_seconds() * 1000) * 1_000_000
            self._pose = (pose.x(), pose.y(), math.remainder(pose.yaw(), math.tau))

    def _receive(self, sensor: str, message: Any) -> None:
        stamp = message.header.stamp
        data = message.data if sensor == "camera" else list(message.ranges)
        with self._arrived:
            self._latest[sensor] = (stamp.sec * 10**9 + stamp.nsec, data)
            self._arrived.notify()
