"""`perception: {kind: laser}`: ranges to the walls over the half circle ahead."""

from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from redline.driving.sensors.base import SENSORS, Measurement, Rendering, Rig, Sensor, SensorParams, Speeds
from redline.driving.sensors.camera import DEFAULT_CAMERA
from redline.driving.sensors.rays import wall_distance
from redline.driving.sensors.sectors import LAST_SECTOR, ROW_STATES, row_state
from redline.driving.state import CarState, EnvState
from redline.driving.tracks.cells import locate
from redline.errors import FieldError
from redline.formats.arrays import Array
from redline.kernels.jit import inlined, kernel
from redline.kernels.rng import normal
from redline.spec.base import Count
from redline.spec.limits import MAX_ROWS

BEAMS = 180
MIN_M = 0.08
MAX_M = 10.0
# From the car's right to its left, as in a ROS LaserScan.
ANGLES = np.linspace(-np.pi / 2, np.pi / 2, BEAMS)
_COS, _SIN = np.cos(ANGLES), np.sin(ANGLES)
_CENTRE_PX = DEFAULT_CAMERA.width / 2


@inlined
def _beam_range(cells: Array, start: int, car: CarState, x: float, y: float, beam: int) -> float:
    cos, sin = _COS[beam], _SIN[beam]
    ray = (x, y, car.cos * cos - car.sin * sin, car.sin * cos + car.cos * sin)
    return min(max(wall_distance(cells, start, ray, MAX_M), MIN_M), MAX_M)


@inlined
def _middle_beam(sector: int, sectors: int) -> int:
    return (2 * sector + 1) * BEAMS // (2 * sectors)


@kernel
def scan(cells: Array, state: EnvState, ahead: float, ranges: Array) -> None:
    """The middle beam of each of `len(ranges)` sectors. A beam that meets nothing reads `MAX_M`."""
    car = state.car
    x, y = car.x + ahead * car.cos, car.y + ahead * car.sin
    start = locate(cells, state.episode.cell, x, y)
    for sector in range(len(ranges)):
        ranges[sector] = _beam_range(cells, start, car, x, y, _middle_beam(sector, len(ranges)))


@inlined
def _balance(readings: Array) -> None:
    """Put before the ranges the image column where a line down the corridor would be."""
    # Nearness and not range, so that a long view down a side corridor cannot outweigh a close wall.
    left = right = 0.0
    for sector in range((len(readings) - 1) // 2):
        right += 1.0 / readings[1 + sector]
        left += 1.0 / readings[len(readings) - 1 - sector]
    readings[0] = np.floor(_CENTRE_PX * (1.0 - (right - left) / (left + right)))


@inlined
def _range_level(metres: float) -> int:
    """0 under 0.25 m, and one more with each doubling, up to 5 from 4 m."""
    return int((metres >= 0.25) + (metres >= 0.5) + (metres >= 1.0) + (metres >= 2.0) + (metres >= 4.0))


class LaserParams(SensorParams):
    ahead: float

    def read(self, cells: Array, state: EnvState, readings: Array, frame: Array) -> None:
        scan(cells, state, self.ahead, readings[1:])
        _balance(readings)

    def add_noise(self, state: EnvState, readings: Array) -> None:
        for index in range(1, len(readings)):
            readings[index] = min(max(readings[index] * (1.0 + self.noise * normal(state)), MIN_M), MAX_M)
        _balance(readings)

    def state_code(self, readings: Array) -> int:
        code = row_state(self.states, readings[0])
        for metres in readings[1:]:
            # Stored as a sector is, so that one function reads both kinds of state back.
            code = code * ROW_STATES + LAST_SECTOR + _range_level(metres)
        return code

    def encode(self, readings: Array, starting: bool, features: Array) -> None:
        features[0] = (self.centre - readings[0]) * self.per_centre
        for index in range(1, len(readings)):
            features[index] = 2.0 * np.sqrt(readings[index] / MAX_M) - 1.0


@SENSORS.register("laser")
class LaserSensor(Sensor):
    """Its readings are the balance of left and right, and then the range in the middle of each sector."""

    kind: Literal["laser"] = "laser"
    sectors: Count = Field(default=5, ge=2, le=MAX_ROWS - 1)
    speeds: Speeds = False
    params_type: ClassVar[type[SensorParams]] = LaserParams

    @property
    def n_readings(self) -> int:
        return 1 + self.sectors

    @property
    def n_features(self) -> int:
        return self.n_readings

    def figures(self, rig: Rig) -> dict[str, Any]:
        return {"ahead": rig.vehicle.body.laser_ahead}

    def rendering(self, rig: Rig) -> Rendering:
        return Rendering(laser=True)

    def measure(self, rig: Rig, measured: Measurement, readings: Array, frame: Array) -> None:
        super().measure(rig, measured, readings, frame)
        if measured.ranges is not None:
            beams = [_middle_beam(sector, self.sectors) for sector in range(self.sectors)]
            readings[1:] = np.clip(measured.ranges[beams], MIN_M, MAX_M)
            _balance(readings)

    @property
    def state_columns(self) -> list[str]:
        return ["balance", *(f"range_{sector + 1}" for sector in range(self.sectors))]

    def readings_in(self, rig: Rig, state: list[int | None]) -> list[float]:
        balance = super().readings_in(rig, state)[0]
        if state[0] is None or not all(level in range(6) for level in state[1:]):
            raise FieldError("state", "should be the balance from -8 to 8, and then each range from 0 to 5")
        return [balance, *(0.18 * 2 ** (level or 0) for level in state[1:])]
