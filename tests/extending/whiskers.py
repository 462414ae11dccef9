"""A sensor in one file: two rays that feel for the walls, half a right angle to each side."""

import math
from typing import ClassVar, Literal

from pydantic import Field

from redline.driving.sensors.base import SENSORS, Sensor, SensorParams
from redline.driving.sensors.rays import wall_distance


class WhiskerParams(SensorParams):
    reach: float

    def read(self, cells, state, readings, frame):
        car, cell = state.car, state.episode.cell
        cos, sin = car.cos * math.sqrt(0.5), car.sin * math.sqrt(0.5)
        left = min(wall_distance(cells, cell, (car.x, car.y, cos - sin, sin + cos), self.reach), self.reach)
        right = min(wall_distance(cells, cell, (car.x, car.y, cos + sin, sin - cos), self.reach), self.reach)
        readings[0] = math.floor((2 * self.centre - 1) * right / (left + right + 1e-9))


@SENSORS.register("whiskers")
class Whiskers(Sensor):
    kind: Literal["whiskers"] = "whiskers"
    reach_m: float = Field(default=5.0, gt=0, le=10)
    params_type: ClassVar = WhiskerParams

    def figures(self, rig):
        return {"reach": self.reach_m}
