"""Driving a leased Gazebo simulator with the same referee and actors as the fast one."""

import math
import random
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self

import numpy as np
from redline.driving.referee import begin_episode, follow

from redline.driving.scene import Scene
from redline.driving.sensors.camera import HEIGHT_PX, WIDTH_PX
from redline.driving.sensors.laser import reduce_scan
from redline.driving.simulator import Simulator, may_continue, post_step, sense
from redline.driving.state import Ending, Simulation
from redline.driving.tracks.track import Track
from redline.driving.vehicles.base import STEP_S, apply_limits
from redline.errors import NO_GAZEBO, SimulatorBusyError, SimulatorLostError
from redline.formats.arrays import Array
from redline_gazebo import LOAD_SECONDS, RENDERER
from redline_gazebo.child import Child, ChildError
from redline_ros.graph import LEASED, ask, master_uri, survey

_CALL_SECONDS = 14.0
_ALL_BUSY = "every Gazebo simulator is in use"
# A resumed run's pose differs in its last bits, and that must not reach its rewards.
_DIGITS = 6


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
        return dict(self._call("step", float(v), float(w), round(STEP_S * 1e9)))

    def view_from(self, track: Track, look: str, pose: Any) -> Array:
        """The full frame at one row of a trace."""
        self.load(Scene(track, look=look, frame=(WIDTH_PX, HEIGHT_PX)))
        pixels = self.place(pose["x"], pose["y"], math.atan2(pose["sin"], pose["cos"]))["frame"]
        return np.frombuffer(pixels, np.uint8).reshape(HEIGHT_PX, WIDTH_PX, 3).copy()

    def close(self) -> None:
        with suppress(SimulatorLostError):
            self._call("release", seconds=2)
        self._child.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _read_sensors(sim: Simulation, sensed: dict[str, Any]) -> None:
    if "points" in sensed:
        sim.readings[:] = sensed["points"]
    elif "ranges" in sensed:
        reduce_scan(np.array(sensed["ranges"]), sim.readings)
    else:
        sim.frame[:] = np.frombuffer(sensed["frame"], np.uint8).reshape(sim.frame.shape)
        # The driver sees only the frame. Its reward needs a row finer than the frame has.
        sense(sim.world, sim.drive, sim.readings)


class GazeboSimulator(Simulator):
    renderer = RENDERER

    def __init__(self, lease: GazeboLease, scene: Scene, check: Callable[[], None] = lambda: None) -> None:
        lease.load(scene)
        self._lease, self._check = lease, check
        self._pose: tuple[float, ...] = ()
        self._steps, self._seconds = 0, 0.0

    @property
    def real_time_factor(self) -> float | None:
        return round(self._steps * STEP_S / self._seconds, 2) if self._steps else None

    def advance(self, sim: Simulation, until: int) -> bool:
        if not may_continue(sim, until):
            return False
        self._check()
        drive, moved = sim.drive, 0.0
        starting = bool(drive.ending != Ending.RUNNING)
        if starting:
            begin_episode(sim.world, drive)
        if starting or self._pose != (drive.x, drive.y, drive.cos, drive.sin):
            sensed = self._lease.place(drive.x, drive.y, math.atan2(drive.sin, drive.cos))
        if not starting:
            apply_limits(sim.world.rules, drive)
            began = time.perf_counter()
            sensed = self._lease.step(drive.v, drive.w)
            self._steps, self._seconds = self._steps + 1, self._seconds + time.perf_counter() - began
            drive.x, drive.y, yaw = sensed["pose"]
            drive.cos, drive.sin = math.cos(yaw), math.sin(yaw)
            moved = round(follow(sim.world, drive), _DIGITS)
            drive.offset = np.round(drive.offset, _DIGITS)
        self._pose = (drive.x, drive.y, drive.cos, drive.sin)
        _read_sensors(sim, sensed)
        post_step(sim, starting, moved)
        return True
