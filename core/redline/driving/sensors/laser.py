"""`perception: {kind: laser}`: ranges to the walls, as a planar lidar measures them."""

import math
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from redline.driving.sensors.base import SENSORS, Measurement, Rendering, Rig, Sensor, SensorParams, Speeds
from redline.driving.sensors.camera import DEFAULT_CAMERA
from redline.driving.sensors.rays import distance_through_gates
from redline.driving.sensors.sectors import LAST_SECTOR, ROW_STATES, row_state
from redline.driving.state import CarState, EnvState
from redline.driving.tracks.cells import cell_at, locate
from redline.driving.tracks.walls import cast_four, walls_near
from redline.driving.vehicles.base import Body
from redline.errors import FieldError
from redline.formats.arrays import Array
from redline.kernels.jit import inlined, kernel
from redline.kernels.rng import normal
from redline.spec.base import Count, Number, Share, refuse
from redline.spec.limits import MAX_BEAMS, MAX_RANGE_M

MIN_M = 0.08
_CENTRE_PX = DEFAULT_CAMERA.width / 2
# Beams are cast four at a time, so the last may be up to three too many.
_PerSector = Annotated[Array, ("f8", MAX_BEAMS + 3)]


@inlined
def _direction(laser: "LaserParams", car: CarState, sector: int) -> tuple[float, float]:
    cos, sin = laser.cos[np.uint64(sector)], laser.sin[np.uint64(sector)]
    return car.cos * cos - car.sin * sin, car.sin * cos + car.cos * sin


@inlined
def _within_range(laser: "LaserParams", metres: float) -> float:
    return min(max(metres, MIN_M), laser.range)


@kernel
def scan(cells: Array, laser: "LaserParams", state: EnvState, ranges: Array) -> None:
    """The range in each sector. A beam that meets nothing reads the laser's whole range."""
    car = state.car
    x, y = car.x + laser.ahead * car.cos, car.y + laser.ahead * car.sin
    if not cell_at(cells, state.episode.cell).to_walls:
        start = locate(cells, state.episode.cell, x, y)
        for sector in range(len(ranges)):
            dx, dy = _direction(laser, car, sector)
            ranges[sector] = _within_range(
                laser, distance_through_gates(cells, start, (x, y, dx, dy), laser.range)
            )
        return
    block, x, y = walls_near(cells, state.episode.cell, x, y)
    for first in range(0, len(ranges), 4):
        rays = (
            _direction(laser, car, first),
            _direction(laser, car, first + 1),
            _direction(laser, car, first + 2),
            _direction(laser, car, first + 3),
        )
        distances = cast_four(cells, block, x, y, rays, laser.range)
        for ray in range(4):
            if first + ray < len(ranges):
                ranges[np.uint64(first + ray)] = _within_range(laser, distances[ray])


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
    range: float
    # Of each sector's beam, from straight ahead.
    cos: _PerSector
    sin: _PerSector

    def read(self, cells: Array, state: EnvState, readings: Array, frame: Array) -> None:
        scan(cells, self, state, readings[1:])
        _balance(readings)

    def add_noise(self, state: EnvState, readings: Array) -> None:
        for index in range(1, len(readings)):
            metres = readings[index]
            if self.own_noise:
                # Two independent noises are one, with the sum of their variances.
                metres += np.sqrt((metres * self.noise) ** 2 + self.own_noise**2) * normal(state)
            else:
                metres *= 1.0 + self.noise * normal(state)
            readings[index] = _within_range(self, metres)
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
            features[index] = 2.0 * np.sqrt(readings[index] / self.range) - 1.0


@SENSORS.register("laser")
class LaserSensor(Sensor):
    """Its readings are the balance of left and right, and then the range in the middle of each sector."""

    kind: Literal["laser"] = "laser"
    beams: Count = Field(default=180, ge=2, le=MAX_BEAMS, description="In a whole scan.")
    span_rad: Number = Field(
        default=math.pi, ge=0.1, le=math.tau, description="From the first beam to the last."
    )
    range_m: Number = Field(default=10.0, ge=0.5, le=MAX_RANGE_M)
    noise_m: Number = Field(
        default=0.0, ge=0, le=1, description="A standard deviation, on top of `sensor_noise`."
    )
    ahead_m: Number | None = Field(
        default=None, description="Of the car's centre. null is the car's own mount."
    )
    sectors: Count = Field(default=5, ge=2, le=MAX_BEAMS, description="How many beams the driver uses.")
    view_rad: Number | None = Field(
        default=None, gt=0, description="What the sectors cover. null is the span."
    )
    focus: Share = Field(default=0.0, description="0 spaces the sectors evenly, and more crowds them ahead.")
    speeds: Speeds = False
    params_type: ClassVar[type[SensorParams]] = LaserParams
    min_m: ClassVar[float] = MIN_M

    @model_validator(mode="after")
    def _sectors_fit(self) -> Self:
        if self.view_rad and self.view_rad > self.span_rad:
            raise refuse("view_rad", f"should be at most `span_rad`, which is {self.span_rad:g}")
        if (distinct := len(set(self.sector_beams))) < self.sectors:
            problem = f"should each have a beam of their own, but fall on {distinct}"
            raise refuse("sectors", f"{problem}; use fewer, more `beams`, a wider view or less `focus`")
        return self

    @property
    def angles(self) -> Array:
        """Of every beam, from the car's right to its left, as in a ROS LaserScan."""
        return np.linspace(-self.span_rad / 2, self.span_rad / 2, self.beams)

    @property
    def sector_beams(self) -> Array:
        """The index of each sector's beam in the whole scan."""
        even = (2 * np.arange(self.sectors) + 1) / self.sectors - 1
        across = even * (1 - self.focus + self.focus * np.abs(even))
        share = (self.view_rad or self.span_rad) / self.span_rad
        return np.asarray((1 + across * share) * self.beams / 2 + 1e-9, int)

    def mount_m(self, body: Body) -> float:
        """How far ahead of the car's centre it is."""
        return body.laser_ahead if self.ahead_m is None else self.ahead_m

    @property
    def n_readings(self) -> int:
        return 1 + self.sectors

    @property
    def n_features(self) -> int:
        return self.n_readings

    def figures(self, rig: Rig) -> dict[str, Any]:
        return {
            "ahead": self.mount_m(rig.vehicle.body),
            "range": self.range_m,
            "own_noise": self.noise_m,
            "cos": np.cos(self.angles)[self.sector_beams],
            "sin": np.sin(self.angles)[self.sector_beams],
        }

    def rendering(self, rig: Rig) -> Rendering:
        return Rendering(laser=True, scanner=self)

    def measure(self, rig: Rig, measured: Measurement, readings: Array, frame: Array) -> None:
        super().measure(rig, measured, readings, frame)
        if measured.ranges is not None:
            readings[1:] = np.clip(measured.ranges[self.sector_beams], MIN_M, self.range_m)
            _balance(readings)

    @property
    def state_columns(self) -> list[str]:
        return ["balance", *(f"range_{sector + 1}" for sector in range(self.sectors))]

    def readings_in(self, rig: Rig, state: list[int | None]) -> list[float]:
        balance = super().readings_in(rig, state)[0]
        if state[0] is None or not all(level in range(6) for level in state[1:]):
            raise FieldError("state", "should be the balance from -8 to 8, and then each range from 0 to 5")
        return [balance, *(0.18 * 2 ** (level or 0) for level in state[1:])]
