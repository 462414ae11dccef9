"""`pure_pursuit`: following an optimised line. Unlike every other driver, it sees its pose and the map."""

from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from redline.driving.controllers.base import DRIVERS, Driver
from redline.driving.simulator import Controller
from redline.driving.world import Simulation
from redline.formats.arrays import Arrays
from redline.spec.base import Number

_LEAST_LOOK_AHEAD_M = 0.4
# About how long a motor takes to reach the speed asked for. Brakes are four times as quick.
_RESPONSE_S = 0.2


@DRIVERS.register("pure_pursuit")
class PursuitAgent(Driver):
    """It learns nothing. It is given the track and the car's true pose, which no other driver is."""

    kind: Literal["pure_pursuit"] = "pure_pursuit"
    sees_pose: Literal[True] = True
    speed: Number = Field(default=3.0, gt=0, le=20, description="The most, in m/s.")
    grip_m_s2: Number = Field(default=7.0, gt=0, le=100, description="What it plans to corner and brake at.")
    look_ahead_s: Number = Field(default=0.2, ge=0, le=10, description="On top of 0.4 m.")
    clearance_m: Number = Field(default=0.3, ge=0, le=10, description="Between the car and a wall.")
    learns: ClassVar[bool] = False
    takes_listed: ClassVar[bool] = False
    # With a camera, a lap ends when the painted line is out of sight.
    run_defaults: ClassVar[dict[str, Any]] = {"perception": {"kind": "laser"}}

    def controller(self, sim: Simulation, policy: Arrays) -> Controller:
        # SciPy is slow to import.
        from redline.driving.race_line import race_line, speed_profile

        world = sim.world
        vehicle: Any = world.vehicle
        span, way = world.spans[0], int(world.episode.start_direction)
        cells = world.cells[span.first : span.first + span.count]
        room = vehicle.half_width + self.clearance_m
        centre, normals = cells["x"] + 1j * cells["y"], 1j * cells["tx"] - cells["ty"]
        line = race_line(centre, normals, cells["right"] - room, cells["left"] - room)[::way]
        speeds = speed_profile(line, self.speed, self.grip_m_s2)
        nearby = np.arange(-20, 60)
        wheelbase = vehicle.front_arm + vehicle.rear_arm if "front_arm" in vehicle.dtype.names else None

        def act(sim: Simulation, _: None) -> bool:
            car = sim.state.car
            cell = sim.state.episode.cell - span.first
            window = ((cell if way > 0 else span.count - 1 - cell) + nearby) % span.count
            seen = (line[window] - complex(car.x, car.y)) * complex(car.cos, -car.sin)
            nearest = np.abs(seen[:40]).argmin()
            distances = np.maximum.accumulate(np.abs(seen[nearest:]))
            reach = _LEAST_LOOK_AHEAD_M + self.look_ahead_s * car.v
            target = np.interp(reach, distances, seen[nearest:])
            curvature = 2 * target.imag / abs(target) ** 2
            steering = np.arctan(wheelbase * curvature) if wheelbase else car.v * curvature
            planned = np.interp(_RESPONSE_S / 4 * car.v, distances, speeds[window[nearest:]])
            # Speeding up takes only the grip that cornering leaves.
            spare = np.sqrt(max(self.grip_m_s2**2 - (car.v**2 * curvature) ** 2, 0.0))
            speed = min(planned, car.v + _RESPONSE_S * spare)
            sim.state.command[:2] = speed, np.clip(steering, -vehicle.limit[1], vehicle.limit[1])
            return True

        return Controller(None, act)

    @property
    def own_speed(self) -> float:
        return self.speed
