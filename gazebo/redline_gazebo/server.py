"""One scene in a Gazebo process of its own."""

import os
import secrets
import shutil
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import platformdirs

from redline.driving.scene import Scene
from redline.errors import UserError
from redline.formats.arrays import Array
from redline_gazebo import LOAD_SECONDS
from redline_gazebo.child import Child
from redline_gazebo.world import Quality, write_world

_STEP_SECONDS = 10.0


class Moment(NamedTuple):
    pose: tuple[float, float, float]
    # RGB. For a scene that watches rows, just those rows, in their order.
    image: Array | None
    ranges: Array | None


def gazebo_prefix() -> Path:
    prefix = Path(os.environ.get("REDLINE_GAZEBO") or platformdirs.user_data_path("redline-gazebo"))
    if not (prefix / "bin/python").exists():
        raise UserError(f"Gazebo is not installed in {prefix}; run gazebo/install, or set REDLINE_GAZEBO")
    if not shutil.which("Xvfb"):
        raise UserError("Gazebo draws on Xvfb, which is not installed; Debian's package is xvfb")
    return prefix


def _environment(prefix: Path, folder: Path) -> dict[str, str]:
    return {
        # Without this, Gazebo's discovery multicasts on every interface.
        "GZ_IP": "127.0.0.1",
        "GZ_PARTITION": secrets.token_hex(8),
        "GZ_HOMEDIR": str(folder),
        "HOME": str(folder),
        "CONDA_PREFIX": str(prefix),
        # Gazebo's own guess at where it is installed fails in the pruned image.
        **{f"GZ_{part}_INSTALL_PREFIX": str(prefix) for part in ("SIM", "PHYSICS", "RENDERING")},
        "OGRE_RESOURCE_PATH": str(prefix / "lib/OGRE"),
        "OGRE2_RESOURCE_PATH": str(prefix / "lib/OGRE-Next"),
        # The frames are so small that the software renderer's threads cost more than they save.
        "LP_NUM_THREADS": "0",
        "PYTHONPATH": "",
    }


class GazeboServer:
    """Poses are in the track's coordinates. Gazebo's own are about `scene.origin`."""

    def __init__(self, scene: Scene, quality: Quality) -> None:
        self.scene, self._quality, prefix = scene, quality, gazebo_prefix()
        self._origin = scene.origin
        self._folder = tempfile.TemporaryDirectory(prefix="redline-world-")
        folder = Path(self._folder.name)
        self._child = Child(
            "redline_gazebo.lockstep", "Gazebo", str(prefix / "bin/python"), _environment(prefix, folder)
        )
        sensors = ["camera"] * bool(scene.lens) + ["laser"] * scene.laser
        try:
            world = str(write_world(scene.centred(), folder, quality))
            self._child.call(
                "load",
                world,
                sensors,
                scene.period_s / quality.physics_steps,
                quality.physics_steps,
                seconds=LOAD_SECONDS,
            )
        except BaseException:
            self.close()
            raise

    def step(self, v: float, w: float) -> Moment:
        return self._moment(*self._child.call("step", v, w, seconds=_STEP_SECONDS))

    def place(self, x: float, y: float, yaw: float) -> Moment:
        x -= self._origin.real
        y -= self._origin.imag
        return self._moment(*self._child.call("place", x, y, yaw, seconds=_STEP_SECONDS))

    def _moment(self, pose: tuple[float, float, float], sensed: dict[str, Any]) -> Moment:
        image = ranges = None
        if lens := self.scene.lens:
            image = np.frombuffer(sensed["camera"], np.uint8).reshape(lens.height, lens.width, 3)[lens.kept]
        if self.scene.laser:
            ranges = np.array(sensed["laser"][:: self._quality.rays_per_beam(self.scene.scanner)])
        x, y, yaw = pose
        return Moment((x + self._origin.real, y + self._origin.imag, yaw), image, ranges)

    @property
    def alive(self) -> bool:
        return self._child.alive

    def close(self) -> None:
        self._child.close()
        self._folder.cleanup()
