"""The camera: a level pinhole that looks straight ahead."""

import math
from typing import Any

from pydantic import Field

from redline.kernels.records import Record
from redline.spec.base import Count, Number, Section
from redline.spec.limits import MAX_FRAME_HEIGHT, MAX_FRAME_WIDTH

CLIP_M = 15.0


class CameraParams(Record):
    """A camera in compiled code."""

    # From the car's centre, and above the road, in metres.
    ahead: float
    left: float
    above: float
    # In pixels.
    width: float
    centre: float
    focal: float
    # Half the view's width and height, as slopes.
    spread: float
    rise: float
    # At least how much further a row's ends are than its middle, and the room that the lens needs beside it.
    corner: float
    sideways: float


class Camera(Section):
    """The `camera` section. Rows are counted down from the horizon, which is the image's middle."""

    width: Count = Field(default=640, ge=32, le=MAX_FRAME_WIDTH, multiple_of=2, description="In pixels.")
    height: Count = Field(default=480, ge=24, le=MAX_FRAME_HEIGHT, multiple_of=2)
    fov_deg: Number = Field(default=90.0, ge=20, le=120, description="Across the image.")
    height_m: Number = Field(default=0.109, ge=0.05, le=0.45, description="Above the road.")
    ahead_m: Number = Field(default=0.45, ge=0, description="Of the car's centre.")
    left_m: Number = Field(default=0.04, description="Of the car's centre.")

    @property
    def spread(self) -> float:
        # Rounding keeps the last bits of a machine's maths library out of the line points.
        return round(math.tan(math.radians(self.fov_deg / 2)), 12)

    @property
    def focal_px(self) -> float:
        return self.width / 2 / self.spread

    @property
    def horizon_px(self) -> int:
        return self.height // 2

    @property
    def usable_rows(self) -> range:
        """Those that meet the road within the clip."""
        return range(max(math.ceil(self.height_m * self.focal_px / CLIP_M - 0.5), 0), self.horizon_px)

    def row_distance(self, row: Any) -> Any:
        """How far ahead of the camera a row meets the road, in metres."""
        return self.height_m * self.focal_px / (row + 0.5)

    def row_like(self, default_row: int) -> int:
        """The row that looks nearest to where this row of the default camera does."""
        row = round(self.height_m * self.focal_px / DEFAULT_CAMERA.row_distance(default_row) - 0.5)
        return min(max(row, self.usable_rows.start), self.horizon_px - 1)

    def params(self) -> CameraParams:
        return CameraParams(
            ahead=self.ahead_m,
            left=self.left_m,
            above=self.height_m,
            width=self.width,
            centre=self.width / 2,
            focal=self.focal_px,
            spread=self.spread,
            rise=self.horizon_px / self.focal_px,
            corner=math.ceil(100 * math.hypot(1, self.spread)) / 100,
            sideways=round(0.11 + abs(self.left_m), 6),
        )


DEFAULT_CAMERA = Camera()
