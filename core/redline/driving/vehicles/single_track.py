"""A steered car as a single-track model: tyres that saturate, load transfer, and actuators with limits."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from redline.driving.state import CarState
from redline.driving.vehicles.base import Body, Control, Vehicle, VehicleParams
from redline.driving.vehicles.steered_defaults import agent_defaults, run_defaults
from redline.formats.arrays import Array
from redline.kernels.jit import inlined
from redline.spec.chassis import PRESETS, Chassis
from redline.spec.laps import VEHICLES

GRAVITY = 9.81
_TICK_S = 0.01
# Slip angles mean nothing near a standstill, where the wheels simply roll.
_ROLLING_M_S = 0.5
_MAX_SLIP_RAD = 1.2
# Of its grip, what a tyre still has for cornering when the motor asks for all of it.
_LEAST_SIDE_GRIP = 0.2


class SteeredState(CarState):
    """`v` is along the car's path, which is `slip` radians to the left of its heading."""

    steering: float
    slip: float
    # What the actuators aim for in this step, and what they did in the last.
    goal_v: float
    goal_steering: float
    last_goal_v: float
    last_goal_steering: float
    # The driver's latest commands, newest first.
    asked_v: float
    asked_steering: float
    asked_v_1: float
    asked_steering_1: float
    asked_steering_2: float


@inlined
def _clip(value: float, most: float) -> float:
    return min(max(value, -most), most)


@inlined
def _turned(x: float, y: float, angle: float) -> tuple[float, float]:
    """By Taylor series, which give the same bits on every machine."""
    square = angle * angle
    cos = 1 - square * (1 / 2 - square * (1 / 24 - square * (1 / 720)))
    sin = angle * (1 - square * (1 / 6 - square * (1 / 120 - square * (1 / 5040))))
    return x * cos - y * sin, y * cos + x * sin


@inlined
def _settling(decay: float) -> float:
    """About (1 - exp(-decay)) / decay. A step scaled by it is stable however stiff the tyres are."""
    return (6 + decay) / (6 + decay * (4 + decay))


@inlined
def _late(goal: float, last_goal: float, delay_left: float) -> float:
    """What an actuator aims for in a tick, of which `delay_left` passes before the new goal arrives."""
    return goal + (last_goal - goal) * min(max(delay_left, 0.0), 1.0)


@inlined
def _corner(model: Any, car: SteeredState, acceleration: float, tick: float) -> None:
    """One tick of the yaw rate and the sideslip. Forces and loads are per unit of mass."""
    front_arm, rear_arm = model.front_arm, model.rear_arm
    if car.v < _ROLLING_M_S:
        curvature = car.steering * (1 + car.steering**2 / 3) / (front_arm + rear_arm)
        car.slip = rear_arm * curvature
        car.w = car.v * curvature
        return
    per_speed = 1.0 / car.v
    transfer = acceleration * model.load_transfer
    front_grip = model.friction * max(model.front_load - transfer, 0.0)
    rear_grip = model.friction * max(GRAVITY - model.front_load + transfer, 0.0)
    used = acceleration / (model.friction * GRAVITY)
    spare = np.sqrt(max(1 - used * used, _LEAST_SIDE_GRIP**2))
    front_slip = car.steering - car.slip - front_arm * car.w * per_speed
    rear_slip = rear_arm * car.w * per_speed - car.slip
    # A sliding front tyre pushes partly backward, so a car at full lock runs wide.
    front = front_grip * _clip(model.front_stiffness * front_slip, spare * (1 - car.steering**2 / 2))
    rear = rear_grip * _clip(model.rear_stiffness * rear_slip, spare)

    front_damping = front_grip * model.front_stiffness * per_speed * tick
    rear_damping = rear_grip * model.rear_stiffness * per_speed * tick
    yaw_decay = model.mass_per_inertia * (front_arm**2 * front_damping + rear_arm**2 * rear_damping)
    turn = tick * model.mass_per_inertia * (front_arm * front - rear_arm * rear) * _settling(yaw_decay)
    drift = tick * ((front + rear) * per_speed - car.w - 0.5 * turn) * _settling(front_damping + rear_damping)
    car.w += turn
    car.slip = _clip(car.slip + drift, _MAX_SLIP_RAD)


class SingleTrack(VehicleParams):
    # From the centre of mass to each axle.
    front_arm: float
    rear_arm: float
    # The front axle's load at rest, and what it loses for each m/s² of acceleration, per unit of mass.
    front_load: float
    load_transfer: float
    mass_per_inertia: float
    friction: float
    front_stiffness: float
    rear_stiffness: float
    steering_gain: float
    steering_rate: float
    steering_lag: float
    steering_delay: float
    acceleration: float
    full_power: float
    motor_lag: float
    brake_lag: float
    motor_delay: float

    def note_command(self, car: SteeredState, command: Array) -> None:
        car.asked_steering_2 = car.asked_steering_1
        car.asked_v_1, car.asked_steering_1 = car.asked_v, car.asked_steering
        car.asked_v, car.asked_steering = command[0], command[1]

    def apply_limits(self, car: SteeredState, command: Array) -> None:
        car.last_goal_v, car.last_goal_steering = car.goal_v, car.goal_steering
        car.goal_v = min(max(command[0], 0.0), self.limit[0])
        car.goal_steering = self.steering_gain * _clip(command[1], self.limit[1])

    def integrate(self, car: SteeredState) -> None:
        ticks = math.ceil(self.period / _TICK_S - 1e-9)
        tick = self.period / ticks
        steering_share = tick / max(self.steering_lag, tick)
        motor_gain, brake_gain = 1.0 / max(self.motor_lag, tick), 1.0 / max(self.brake_lag, tick)
        steering_delay, motor_delay = self.steering_delay / tick, self.motor_delay / tick
        most = min(self.acceleration, self.friction * GRAVITY)
        for number in range(ticks):
            goal = _late(car.goal_steering, car.last_goal_steering, steering_delay - number)
            steer = _clip((goal - car.steering) * steering_share, self.steering_rate * tick)
            lacking = _late(car.goal_v, car.last_goal_v, motor_delay - number) - car.v
            thrust = min(most, self.acceleration * self.full_power / max(car.v, self.full_power))
            acceleration = min(max(lacking * (motor_gain if lacking > 0.0 else brake_gain), -most), thrust)

            # The tyres see the middle of the tick.
            w, slip = car.w, car.slip
            car.v += 0.5 * tick * acceleration
            car.steering += 0.5 * steer
            _corner(self, car, acceleration, tick)
            turn = 0.5 * tick * (w + car.w)
            along_x, along_y = _turned(car.cos, car.sin, 0.5 * (turn + slip + car.slip))
            car.x += tick * car.v * along_x
            car.y += tick * car.v * along_y
            car.cos, car.sin = _turned(car.cos, car.sin, turn)
            car.v += 0.5 * tick * acceleration
            car.steering += 0.5 * steer
        scale = 1.5 - 0.5 * (car.cos * car.cos + car.sin * car.sin)
        car.cos *= scale
        car.sin *= scale

    def stop(self, car: SteeredState) -> None:
        car.v = car.w = car.steering = car.slip = car.goal_v = car.goal_steering = 0.0
        car.asked_v = car.asked_v_1 = 0.0
        car.asked_steering = car.asked_steering_1 = car.asked_steering_2 = 0.0

    def control_values(self, car: SteeredState) -> tuple[float, ...]:
        """A real car measures its speed but not its steering, so its driver recalls what it asked for."""
        return (
            car.v,
            car.asked_steering,
            car.asked_v,
            car.asked_steering_1,
            car.asked_v_1,
            car.asked_steering_2,
        )


def figures_of(chassis: Chassis) -> dict[str, float]:
    """The fields of `SingleTrack`."""
    return {
        "front_arm": chassis.wheelbase_m * (1 - chassis.front_weight),
        "rear_arm": chassis.wheelbase_m * chassis.front_weight,
        "front_load": GRAVITY * chassis.front_weight,
        "load_transfer": chassis.centre_height_m / chassis.wheelbase_m,
        "mass_per_inertia": chassis.mass_kg / chassis.yaw_inertia_kg_m2,
        "friction": chassis.friction,
        "front_stiffness": chassis.front_stiffness,
        "rear_stiffness": chassis.rear_stiffness,
        "steering_gain": chassis.steering_gain,
        "steering_rate": chassis.steering_rate_rad_s,
        "steering_lag": chassis.steering_lag_s,
        "steering_delay": chassis.steering_delay_s,
        "acceleration": chassis.acceleration_m_s2,
        "full_power": chassis.full_power_m_s,
        "motor_lag": chassis.motor_lag_s,
        "brake_lag": chassis.brake_lag_s,
        "motor_delay": chassis.motor_delay_s,
    }


@lru_cache(maxsize=256)
def steered(chassis: Chassis) -> Vehicle:
    speed, angle = chassis.top_speed_m_s, chassis.max_steering_rad
    return Vehicle(
        (
            Control("v", "m/s", 0.0, speed, speed, "linear.x"),
            Control("steering", "rad", -angle, angle, angle, "angular.z"),
        ),
        SingleTrack,
        figures_of(chassis),
        SteeredState,
        Body(half_length=chassis.length_m / 2, half_width=chassis.width_m / 2, laser_ahead=0.0),
        felt=("v", "asked_steering", "asked_v", "asked_steering_1", "asked_v_1", "asked_steering_2"),
        chassis=chassis,
        races=True,
        defaults=run_defaults(chassis),
        agent_defaults=agent_defaults(chassis),
        horizon_s=2.0,
        lead_in_s=2.0,
    )


def vehicle_of(car: str | Chassis) -> Vehicle:
    vehicle: Vehicle = steered(car) if isinstance(car, Chassis) else VEHICLES[car]
    return vehicle


for name in PRESETS:
    VEHICLES.add(name, steered(Chassis.checked(base=name)))
