"""The `Vehicle` interface: a model of motion, with its state, its controls and its compiled step."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Any, NamedTuple

import numpy as np

from redline.driving.state import CarState, EnvState, TraceRow
from redline.formats.arrays import Array
from redline.kernels.jit import inlined, virtual
from redline.kernels.records import TaggedRecord
from redline.spec.chassis import Chassis
from redline.spec.limits import MAX_CONTROLS, MAX_DELAY_STEPS

# Of its top speed, the least that `throttle` asks for. A driver that stood still would see no reason to move.
CRAWL_SHARE = 0.1


class Control(NamedTuple):
    """One number of a command. The car's state has a field of this name, with the value in effect."""

    name: str
    unit: str
    # What continuous actions of -1 and 1 ask for.
    low: float
    high: float
    # The greatest size that a listed action or the PID may ask for.
    limit: float
    # Where it stands in a ROS Twist, such as "linear.x".
    twist_field: str


class Body(NamedTuple):
    """A box or a disc about the car's centre, in metres."""

    half_length: float = 0.99 / 2
    half_width: float = 0.36 / 2
    round: bool = False
    laser_ahead: float = 0.5


class VehicleParams(TaggedRecord):
    """A vehicle in compiled code. A model adds its own figures, and overrides the methods that differ."""

    # The seconds between commands, their inverse, and the steps before a command arrives.
    period: float
    rate: float
    delay: int
    # For each control: half its range, its middle in such halves, and its limit.
    half_range: Annotated[Array, ("f8", MAX_CONTROLS)]
    middle: Annotated[Array, ("f8", MAX_CONTROLS)]
    limit: Annotated[Array, ("f8", MAX_CONTROLS)]
    # With `actions: throttle`, the change of speed that actions of 1 and -1 ask for. Otherwise 0.
    faster: float
    slower: float
    # The body with its margin, and the distance to its furthest point.
    half_length: float
    half_width: float
    corner: float
    round: bool

    def note_command(self, car: Any, command: Array) -> None:
        """Keep what the driver recalls of a command, before any delay."""

    def apply_limits(self, car: Any, command: Array) -> None:
        """Turn a command into what the car holds for this step, `v` and `w` included."""
        car.v = command[0]
        car.w = command[1]

    def integrate(self, car: Any) -> None:
        """Move for one period."""
        move_along_arc(car, self.period)

    def stop(self, car: Any) -> None:
        """Put the car at rest, for a new episode."""
        car.v = car.w = 0.0

    def control_values(self, car: Any) -> tuple[float, ...]:
        """What a network feels of its car: the values of `Vehicle.felt_fields`."""
        return car.v, car.w


note_command = virtual(VehicleParams.note_command)
apply_limits = virtual(VehicleParams.apply_limits)
integrate = virtual(VehicleParams.integrate)
stop = virtual(VehicleParams.stop)
control_values = virtual(VehicleParams.control_values)


@dataclass(frozen=True)
class Vehicle:
    """What `car` names. Add one with `VEHICLES.add(name, vehicle)`."""

    # The first is the speed in m/s, and the second steers, left positive.
    controls: tuple[Control, ...]
    params_type: type[VehicleParams] = VehicleParams
    # The values of the fields that `params_type` adds.
    figures: dict[str, float] = field(default_factory=dict)
    state_type: type[CarState] = CarState
    body: Body = field(default_factory=Body)
    has_camera: bool = True
    # The fields that `control_values` gives, if not the controls. They are in the controls' units, in turn.
    felt: tuple[str, ...] = ()
    # The figures of a car with tyres. Any other vehicle is ideal.
    chassis: Chassis | None = None
    # Whether its default driver has continuous actions, and is free to leave the line.
    races: bool = False
    # Experiment keys that suit it, whatever the agent; and then for each kind of agent.
    defaults: dict[str, Any] = field(default_factory=dict)
    agent_defaults: dict[str, dict[str, Any]] = field(default_factory=dict)
    # An explanation's success is to stay on course this long, after at most this long to get under way.
    horizon_s: float = 3.0
    lead_in_s: float = 1.0

    @property
    def top_speed(self) -> float:
        return self.controls[0].high

    @property
    def felt_fields(self) -> tuple[str, ...]:
        return self.felt or tuple(control.name for control in self.controls)

    def params(
        self, period: float, delay: int = 0, margin: float = 0.0, *, throttle: bool = False
    ) -> VehicleParams:
        faster, slower = self.chassis.full_throttle_m_s(period) if throttle and self.chassis else (0.0, 0.0)
        half_width = self.body.half_width + margin
        low, high, limit = np.array([(each.low, each.high, each.limit) for each in self.controls]).T
        return self.params_type(
            period=period,
            rate=1.0 / period,
            delay=delay,
            half_range=(high - low) / 2,
            middle=(high + low) / (high - low),
            limit=limit,
            faster=faster,
            slower=slower,
            half_length=self.body.half_length,
            half_width=half_width,
            corner=half_width if self.body.round else float(np.hypot(self.body.half_length, half_width)),
            round=self.body.round,
            **self.figures,
        )

    @property
    def state_dtype(self) -> np.dtype[Any]:
        return _state_dtype(self.state_type.dtype, len(self.controls))

    @property
    def trace_dtype(self) -> np.dtype[Any]:
        return _trace_dtype(self.state_type.dtype)

    def describe(self, command: Sequence[float]) -> str:
        """Such as "2 m/s left at 1 rad/s"."""
        speed, turn, *others = command
        words = [f"{speed:g} {self.controls[0].unit}"]
        side = "left" if turn > 0 else "right"
        words.append(f"{side} at {abs(turn):g} {self.controls[1].unit}" if turn else "straight on")
        words += [
            f"{each.name} {value:g} {each.unit}"
            for each, value in zip(self.controls[2:], others, strict=True)
        ]
        return " ".join(words)


@cache
def _state_dtype(car: np.dtype[Any], controls: int) -> np.dtype[Any]:
    command = ("f8", (controls,))
    return EnvState.dtype_with(
        car=car, command=command, applied=command, delayed=("f8", controls * MAX_DELAY_STEPS)
    )


@cache
def _trace_dtype(car: np.dtype[Any]) -> np.dtype[Any]:
    return TraceRow.dtype_with(car=car)


@inlined
def scale_action(vehicle: VehicleParams, action: Array, state: EnvState) -> None:
    """Set the command from a continuous action, whose ±1 span each control's range."""
    command = state.command
    for index in range(len(command)):
        command[index] = vehicle.half_range[index] * (
            min(max(action[index], -1.0), 1.0) + vehicle.middle[index]
        )
    if vehicle.faster:
        throttle = min(max(action[0], -1.0), 1.0)
        change = throttle * (vehicle.faster if throttle > 0.0 else vehicle.slower)
        command[0] = min(max(state.car.v + change, CRAWL_SHARE * vehicle.limit[0]), vehicle.limit[0])


@inlined
def actuate(vehicle: VehicleParams, state: EnvState) -> None:
    """Give the car the command that arrives at this step."""
    count, steps = len(state.command), state.episode.steps
    note_command(vehicle, state.car, state.command)
    for index in range(count):
        value = state.command[index]
        if vehicle.delay:
            slot = count * (steps % vehicle.delay) + index
            value = 0.0 if steps < vehicle.delay else state.delayed[slot]
            state.delayed[slot] = state.command[index]
        state.applied[index] = value
    apply_limits(vehicle, state.car, state.applied)


@inlined
def move_along_arc(car: CarState, seconds: float) -> None:
    half = 0.5 * seconds * car.w
    # Taylor series, good to twelve places up to the radian that a step may turn. They are quicker than
    # sin and cos, and give the same bits on every machine.
    h2 = half * half
    h4 = h2 * h2
    sinc = (1 - h2 * (1 / 6)) + h4 * ((1 / 120 - h2 * (1 / 5040)) + h4 * (1 / 362880 - h2 * (1 / 39916800)))
    cos = (1 - h2 * 0.5) + h4 * ((1 / 24 - h2 * (1 / 720)) + h4 * (1 / 40320 - h2 * (1 / 3628800)))
    sin = sinc * half
    chord_x = car.cos * cos - car.sin * sin
    chord_y = car.sin * cos + car.cos * sin
    chord = car.v * seconds * sinc
    car.x += chord * chord_x
    car.y += chord * chord_y
    car.cos = chord_x * cos - chord_y * sin
    car.sin = chord_y * cos + chord_x * sin
