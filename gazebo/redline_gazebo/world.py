"""Writing a scene as an SDF world, with its meshes and textures."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from redline.driving.scene import Scene
from redline.driving.sensors import render
from redline.driving.sensors.camera import CLIP_M
from redline.driving.sensors.laser import LaserSensor
from redline.spec.laps import VEHICLES
from redline_gazebo.meshes import obj_files


class Quality(NamedTuple):
    # Without a GPU, ogre draws a strip three times as fast as ogre2, and a scan ten times.
    engine: str = "ogre"
    physics_steps: int = 2
    # Gazebo sizes the laser's depth image by the number of beams, and a small one misjudges autocommit walls.
    oversampling: int = 12

    def rays_per_beam(self, laser: LaserSensor) -> int:
        """`oversampling` is for beams a degree apart."""
        return max(round(self.oversampling * np.degrees(laser.span_rad) / (laser.beams - 1)), 1)


_COLOURS = {
    "road": render.ROAD,
    "stripe": render.STRIPE,
    "wall": render.WALL,
    "sky": render.SKY,
    "grass": (60, 130, 55),
    "paint": (20, 70, 190),
    "tyre": (15, 15, 15),
}
_WORN_RED = (190, 35, 40)
_TEMPLATES = Environment(
    loader=PackageLoader("redline_gazebo", "."), autoescape=True, undefined=StrictUndefined
)


def _write_textures(folder: Path) -> None:
    rng = np.random.default_rng(0)
    for name, rgb in (("road", (85, 85, 88)), ("wall", render.WALL)):
        blotches = cv2.resize(
            np.pad(rng.normal(1, 0.12, (8, 8, 1)), ((1, 1), (1, 1), (0, 0)), "wrap"), (320, 320)
        )
        shade = blotches[32:-32, 32:-32, None] * rng.normal(1, 0.1, (256, 256, 1))
        cv2.imwrite(str(folder / f"{name}.png"), (shade * rgb[::-1]).clip(0, 255).astype(np.uint8))


def write_world(scene: Scene, folder: Path, quality: Quality) -> Path:
    meshes = []
    for number, (part, mesh) in enumerate(obj_files(scene.track)):
        meshes.append((part, folder / f"{part}{number}.obj"))
        meshes[-1][1].write_text(mesh)
    if scene.look == "lit":
        _write_textures(folder)
    colours = _COLOURS | ({"stripe": _WORN_RED} if scene.look == "lit" else {})
    line = scene.track.line
    text = _TEMPLATES.get_template("world.sdf.jinja").render(
        scene=scene,
        lens=scene.lens,
        car=VEHICLES[scene.car].body,
        camera=scene.camera,
        clip_m=CLIP_M,
        physics_s=scene.period_s / quality.physics_steps,
        laser=scene.scanner,
        rays_per_beam=quality.rays_per_beam(scene.scanner),
        folder=folder,
        meshes=meshes,
        colours={name: " ".join(f"{part / 255:.4f}" for part in rgb) for name, rgb in colours.items()},
        **quality._asdict(),
        rate=round(1 / scene.period_s),
        start=(line[0].real, line[0].imag, np.angle(scene.track.tangents[0])),
        middle=line.mean(),
        field_m=2 * np.abs(line - line.mean()).max() + 200,
    )
    (folder / "world.sdf").write_text(text)
    return folder / "world.sdf"
