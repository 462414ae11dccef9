"""What an outside simulator must build for a run: the track, the car, and only the sensors that it uses."""

import json
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from redline.driving.sensors.camera import DEFAULT_CAMERA, Camera
from redline.driving.sensors.laser import LaserSensor
from redline.driving.spec import DEFAULT_PERIOD_S, DrivingSpec
from redline.driving.tracks.track import Track
from redline.formats.arrays import pack, unpack

_ORIGIN_GRID_M = 1000.0
_DEFAULT_SCANNER = LaserSensor()


class Lens(NamedTuple):
    width: int
    height: int
    focal_x: float
    focal_y: float
    # The horizon's distance from the top edge, in pixels.
    horizon: float
    # The rows of the rendered image that are passed on.
    kept: list[int] | slice


@dataclass(frozen=True)
class Scene:
    track: Track
    car: str = "planar"
    look: str = "flat"
    # The camera gives these rows of a full frame, or else a whole frame of this width and height.
    rows: tuple[int, ...] = ()
    frame: tuple[int, ...] = ()
    laser: bool = False
    camera: Camera = DEFAULT_CAMERA
    period_s: float = DEFAULT_PERIOD_S
    # The beams, span, range and mounting of the laser, if there is one.
    scanner: LaserSensor = _DEFAULT_SCANNER

    @classmethod
    def for_run(cls, spec: DrivingSpec, track: Track, look: str) -> Self:
        rows, frame, laser, scanner = spec.perception.rendering(spec.rig)
        scanner = scanner or _DEFAULT_SCANNER
        return cls(track, spec.car_name, look, rows, frame, laser, spec.camera, spec.period_s, scanner)

    @property
    def lens(self) -> Lens | None:
        camera, focal = self.camera, self.camera.focal_px
        if self.rows:
            top = min(self.rows)
            height = max(self.rows) - top + 1
            return Lens(camera.width, height, focal, focal, -top, [row - top for row in self.rows])
        if self.frame:
            width, height = self.frame
            focals = (focal * width / camera.width, focal * height / camera.height)
            return Lens(width, height, *focals, height / 2, slice(None))
        return None

    @property
    def origin(self) -> complex:
        """The whole kilometres nearest the track's middle, as x + iy."""
        places = self.track.points[:, :2]
        middle = (places.min(axis=0) + places.max(axis=0)) / 2
        return complex(*(middle / _ORIGIN_GRID_M).round() * _ORIGIN_GRID_M)

    def centred(self) -> Self:
        """Moved by `-origin`. Renderers use 32-bit floats, which hold a UTM northing only to half a metre."""
        track = self.track
        outlines = [outline - self.origin for outline in track.outlines]
        moved = Track.from_line(
            track.line - self.origin, track.right_m, track.left_m, track.stripe_m, outlines
        )
        return replace(self, track=moved)

    def to_bytes(self) -> bytes:
        settings = json.dumps(
            [self.car, self.look, self.rows, self.frame, self.laser, self.camera.model_dump(), self.period_s]
        )
        return pack(self.track.arrays | {"settings": settings, "scanner": self.scanner.model_dump_json()})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        arrays = unpack(data)
        car, look, rows, frame, laser, camera, period_s = json.loads(str(arrays["settings"]))
        scanner = LaserSensor.model_validate_json(str(arrays["scanner"]))
        return cls(
            Track.from_bytes(data),
            car,
            look,
            tuple(rows),
            tuple(frame),
            laser,
            Camera(**camera),
            period_s,
            scanner,
        )
