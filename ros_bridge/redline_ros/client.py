"""Driving a leased Gazebo simulator with the same referee and controllers as the fast one."""

import math
import random
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, Self

import numpy as np

from redline.driving.scene import Scene
from redline.driving.sensors.base import Measurement
from redline.driving.sensors.camera import DEFAULT_CAMERA, Camera
from redline.driving.simulator import OutsideSimulator, Pose
from redline.driving.spec import DrivingSpec
from redline.driving.step import may_continue
from redline.driving.tracks.track import Track
from redline.driving.world import Simulation
from redline.errors import NO_GAZEBO, SimulatorBusyError, SimulatorLostError
from redline.formats.arrays import Array
from redline_gazebo import LOAD_SECONDS, RENDERER
from redline_gazebo.child import Child, ChildError
from redline_ros.graph import LEASED, ask, master_uri, survey

_CALL_SECONDS = 14.0
_ALL_BUSY = "every Gazebo simulator is in use"


class GazeboLease:
    """One simulator, held until `close`."""

    def __init__(self) -> None:
        alive = survey()
        if not (alive.get("gazebo") and alive.get("perception")):
            raise SimulatorLostError(NO_GAZEBO)
        free = [name for name in alive["gazebo"] if not ask(master_uri(), "getParam", f"{name}/{LEASED}")]
        if not free:
            raise SimulatorBusyError(_ALL_BUSY)
        self._child = Child("redline_ros.link", "Link")
        self._scene: Scene | None = None
        try:
            if not self._call("acquire", random.sample(free, len(free))):
                raise SimulatorBusyError(_ALL_BUSY)
        except BaseException:
            self._child.close()
            raise

    def _call(self, method: str, *arguments: Any, seconds: float = _CALL_SECONDS) -> Any:
        try:
            return self._child.call(method, *arguments, seconds=seconds)
        except ChildError as error:
            raise SimulatorLostError(f"lost Gazebo, its ROS master or perception ({error})") from None

    def load(self, scene: Scene) -> None:
        if scene != self._scene:
            used = {"points": scene.rows, "frame": scene.frame, "ranges": scene.laser}
            self._call(
                "load", scene.to_bytes(), [name for name in used if used[name]], seconds=LOAD_SECONDS + 30
            )
            self._scene = scene

    def place(self, x: float, y: float, yaw: float) -> dict[str, Any]:
        """The `pose`, with the `points`, `frame` or `ranges` that the scene asks for."""
        return dict(self._call("place", float(x), float(y), float(yaw)))

    def step(self, v: float, w: float) -> dict[str, Any]:
        assert self._scene
        return dict(self._call("step", float(v), float(w), round(self._scene.period_s * 1e9)))

    def simulator(
        self, spec: DrivingSpec, track: Track, look: str, check: Callable[[], None]
    ) -> "GazeboSimulator":
        self.load(Scene.for_run(spec, track, look))
        return GazeboSimulator(self, spec, check)

    def view_from(self, track: Track, look: str, pose: Any, camera: Camera = DEFAULT_CAMERA) -> Array:
        """The camera's whole frame at one row of a trace."""
        self.load(Scene(track, look=look, frame=(camera.width, camera.height), camera=camera))
        pixels = self.place(pose["x"], pose["y"], math.atan2(pose["sin"], pose["cos"]))["frame"]
        return np.frombuffer(pixels, np.uint8).reshape(camera.height, camera.width, 3).copy()

    def close(self) -> None:
        with suppress(SimulatorLostError):
            self._call("release", seconds=2)
        self._child.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _measurement(sensed: dict[str, Any]) -> Measurement:
    arrays = {name: np.array(sensed[name]) for name in ("points", "ranges") if name in sensed}
    return Measurement(
        frame=np.frombuffer(sensed["frame"], np.uint8) if "frame" in sensed else None, **arrays
    )


class GazeboSimulator(OutsideSimulator):
    renderer = RENDERER

    def __init__(self, lease: GazeboLease, spec: DrivingSpec, check: Callable[[], None]) -> None:
        super().__init__(partial(spec.perception.measure, spec.rig))
        self._lease = lease
        self._check = check
        self._period_s = spec.period_s
        self._steps = 0
        self._seconds = 0.0

    @property
    def real_time_factor(self) -> float | None:
        return round(self._steps * self._period_s / self._seconds, 2) if self._steps else None

    def advance(self, sim: Simulation, until: int) -> bool:
        if may_continue(sim, until):
            self._check()
        return super().advance(sim, until)

    def _place(self, pose: Pose) -> Measurement:
        return _measurement(self._lease.place(*pose))

    def _move(self, v: float, w: float) -> tuple[Pose, Measurement]:
        began = time.perf_counter()
        sensed = self._lease.step(v, w)
        self._steps += 1
        self._seconds += time.perf_counter() - began
        return sensed["pose"], _measurement(sensed)
