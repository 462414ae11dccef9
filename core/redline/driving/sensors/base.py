"""The `Sensor` interface: what a driver senses, in either simulator and on a robot.

A sensor fills a few readings. One of them, the steering reading, is a column of an image with the way ahead
in it, or -1: the reward's error, the PID and a table's fallback go by it. Tables see the readings as a state
code, and networks as an observation. No driver sees its pose or the map.
"""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
from pydantic import Field

from redline.driving.sensors.camera import DEFAULT_CAMERA, Camera
from redline.driving.sensors.sectors import point_in, points_code, sectors_by_point, states_by_point
from redline.driving.state import EnvState
from redline.driving.vehicles.base import Vehicle, VehicleParams, control_values
from redline.errors import FieldError, UserError
from redline.formats.arrays import Array
from redline.kernels.jit import virtual
from redline.kernels.records import TaggedRecord
from redline.kernels.rng import normal
from redline.spec.base import Count, Section
from redline.spec.limits import MAX_FRAME_WIDTH
from redline.spec.registry import Kinds

History = Annotated[Count, Field(ge=1, le=8, description="How many of the latest steps a network sees.")]
Speeds = Annotated[bool, Field(description="Whether a network also sees the values of the car's controls.")]
_States = Annotated[Array, ("u1", 2 * MAX_FRAME_WIDTH + 2)]


class Rig(NamedTuple):
    """What a sensor is mounted on, and the other keys of the run that bear on it."""

    vehicle: Vehicle
    camera: Camera
    reward_row: int


class Rendering(NamedTuple):
    """What Gazebo must render: rows of the camera, or a whole frame's width and height; and a scan."""

    rows: tuple[int, ...] = ()
    frame: tuple[int, ...] = ()
    laser: bool = False
    # The `LaserSensor` whose keys the scan follows, if not the default one.
    scanner: Any = None


class Measurement(NamedTuple):
    """What came of a `Rendering`, or else a real camera's RGB `picture`, of any size."""

    points: Array | None = None
    frame: Array | None = None
    ranges: Array | None = None
    picture: Array | None = None


class SensorParams(TaggedRecord):
    """A sensor in compiled code. The methods here suit readings that are all image columns."""

    steering_reading: int
    # The middle column, and its inverse.
    centre: float
    per_centre: float
    noise: float
    # In the sensor's own units, if its `figures` give any.
    own_noise: float
    history: int
    speeds: bool
    # A point's state under the run's sector rule, and under ours.
    states: _States
    rounded_states: _States

    def read(self, cells: Array, state: EnvState, readings: Array, frame: Array) -> None:
        """Fill the readings, and the frame if it has one, from the car's pose on the track."""
        raise NotImplementedError

    def add_noise(self, state: EnvState, readings: Array) -> None:
        for index in range(len(readings)):
            noise = self.noise * normal(state)
            if readings[index] >= 0.0:
                readings[index] = min(
                    max(readings[index] + noise * self.centre, 0.0), 2.0 * self.centre - 1.0
                )

    def state_code(self, readings: Array) -> int:
        """A table's state: a digit of base `ROW_STATES` for each reading."""
        return points_code(self.states, readings)

    def encode(self, readings: Array, starting: bool, features: Array) -> None:
        """Write a network's inputs, each within ±1, over the last step's."""
        for row in range(len(readings)):
            if readings[row] >= 0.0:
                features[row] = (self.centre - readings[row]) * self.per_centre
            else:
                # A line that is out of sight stays at the edge by which it left.
                features[row] = 0.0 if starting else np.sign(features[row])
            features[len(readings) + row] = readings[row] < 0.0

    def observe(
        self, vehicle: VehicleParams, state: EnvState, readings: Array, frame: Array, obs: Array
    ) -> None:
        """Put this step's features at the front of `obs`, and move the older ones back."""
        starting = state.episode.steps == 0
        width = len(obs) // self.history
        for at in range(len(obs) - 1, width - 1, -1):
            obs[at] = obs[at - width]
        encode(self, readings, starting, obs)
        if self.speeds:
            values = control_values(vehicle, state.car)
            for index in range(len(values)):
                control = index % len(state.command)
                scaled = values[index] / vehicle.half_range[control] - vehicle.middle[control]
                obs[width - len(values) + index] = min(max(scaled, -1.0), 1.0)
        if starting:
            for at in range(width, len(obs)):
                obs[at] = obs[at - width]


read = virtual(SensorParams.read)
add_noise = virtual(SensorParams.add_noise)
state_code = virtual(SensorParams.state_code)
encode = virtual(SensorParams.encode)
observe = virtual(SensorParams.observe)


class Sensor(Section):
    """The `perception` section. Add a kind with `@SENSORS.register(kind)`."""

    kind: str
    history: History = 1
    params_type: ClassVar[type[SensorParams]]
    uses_camera: ClassVar[bool] = False
    observation_dtype: ClassVar[type] = np.float32
    # For listed actions, and for continuous ones.
    default_agents: ClassVar[tuple[str, str]] = ("q_learning", "es")

    @classmethod
    def defaults(cls, given: Mapping[str, Any], camera: Camera, *, racing: bool) -> dict[str, Any]:
        """Its keys that depend on the camera, or on a network's being free to race."""
        return {"speeds": True} if racing and "speeds" in cls.model_fields else {}

    @property
    def n_readings(self) -> int:
        return 1

    @property
    def n_features(self) -> int:
        return 2 * self.n_readings

    @property
    def sees_speeds(self) -> bool:
        return bool(getattr(self, "speeds", False))

    @property
    def rule(self) -> str:
        return str(getattr(self, "sector_rule", "round"))

    @property
    def frame_shape(self) -> tuple[int, int]:
        """Height and width, if it has a frame."""
        return 0, 0

    def observation_shape(self, controls: int) -> tuple[int, ...]:
        return (self.history * (self.n_features + controls * self.sees_speeds),)

    def watched_rows(self, reward_row: int) -> tuple[int, ...]:
        """The camera's row behind each reading, if they are line points."""
        return ()

    def steering_reading(self, reward_row: int) -> int:
        rows = self.watched_rows(reward_row)
        return rows.index(reward_row) if rows else 0

    def image_width(self, rig: Rig) -> int:
        """Of the image whose column the steering reading is."""
        return (rig.camera if self.uses_camera else DEFAULT_CAMERA).width

    def figures(self, rig: Rig) -> dict[str, Any]:
        """The values of the fields that `params_type` adds."""
        return {}

    def params(self, rig: Rig, noise: float) -> SensorParams:
        width = self.image_width(rig)
        return self.params_type(
            steering_reading=self.steering_reading(rig.reward_row),
            centre=width / 2,
            per_centre=1.0 / (width / 2),
            noise=noise,
            history=self.history,
            speeds=self.sees_speeds,
            states=states_by_point(width, self.rule),
            rounded_states=states_by_point(width),
            **self.figures(rig),
        )

    def rendering(self, rig: Rig) -> Rendering:
        """With nothing to render, its readings in Gazebo are worked out from the pose there."""
        return Rendering()

    def measure(self, rig: Rig, measured: Measurement, readings: Array, frame: Array) -> None:
        """Write over the readings and the frame with what was measured."""
        if measured.picture is not None:
            raise UserError(f"this policy drives by {self.kind}, and cannot use a camera's frames")

    @property
    def state_columns(self) -> list[str]:
        """What each digit of a table's state stands for."""
        return [f"{self.kind}_{index}" for index in range(self.n_readings)]

    def readings_in(self, rig: Rig, state: list[int | None]) -> list[float]:
        """Typical readings of a table's state."""
        width = self.image_width(rig)
        points = [point_in(sector, width, self.rule) for sector in state]
        if len(state) != self.n_readings or None in points:
            span = sectors_by_point(width, self.rule)
            wanted = f"{self.n_readings} sector(s) from {span.min():.0f} to {span.max():.0f}"
            raise FieldError("state", f"should be {wanted}, or 'lost'")
        return [point for point in points if point is not None]


SENSORS = Kinds[type[Sensor]](
    "line", "redline.driving.sensors.line", "redline.driving.sensors.laser", "redline.driving.sensors.pixels"
)
