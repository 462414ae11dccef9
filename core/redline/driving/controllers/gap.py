"""`follow_the_gap`: steering toward the longest way that is wide enough for the car."""

from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from redline.driving.controllers.base import DRIVERS, Driver
from redline.driving.simulator import Controller
from redline.driving.world import Simulation
from redline.formats.arrays import Array, Arrays
from redline.spec.base import Number

# Further than any laser reaches.
_FAR_M = 1000.0
# Of two ways equally long it takes the straighter.
_METRES_PER_RADIAN = 0.01


@DRIVERS.register("follow_the_gap")
class GapAgent(Driver):
    """It learns nothing, and goes by a laser alone."""

    kind: Literal["follow_the_gap"] = "follow_the_gap"
    speed: Number = Field(default=3.0, gt=0, le=20, description="The most, in m/s.")
    gain: Number = Field(default=2.0, gt=0, le=100, description="Steering for each radian to the gap.")
    headway_s: Number = Field(default=0.9, gt=0, le=60, description="It keeps this far from what is ahead.")
    clearance_m: Number = Field(default=0.2, ge=0, le=10, description="Wanted on each side of the car.")
    learns: ClassVar[bool] = False
    takes_listed: ClassVar[bool] = False
    needs_sensor: ClassVar[str | None] = "laser"
    run_defaults: ClassVar[dict[str, Any]] = {"perception": {"kind": "laser", "sectors": 90}}

    def command(self, ranges: Any, angles: Array, half_width: float, most_steering: float) -> tuple[Any, Any]:
        """Speed and steering from (1, sectors) ranges, an array or an exported graph's tensor."""
        between = angles - angles[:, None]
        # For each way (a row), how far along it each point (a column) is, and whether it is clear of it.
        sideways = np.where(np.cos(between) > 0, np.abs(np.sin(between)), _FAR_M)
        is_clear = ranges * sideways > half_width + self.clearance_m
        reach = (ranges * np.cos(between) + is_clear.astype(np.float64) * _FAR_M).min(axis=1).reshape(1, -1)
        best = (reach - _METRES_PER_RADIAN * np.abs(angles)).argmax()
        steering = (ranges * 0.0 + self.gain * angles).take(best.reshape(1), axis=1)
        ahead = ranges.take([np.abs(angles).argmin()], axis=1)
        return (ahead / self.headway_s).clip(0.0, self.speed), steering.clip(-most_steering, most_steering)

    def controller(self, sim: Simulation, policy: Arrays) -> Controller:
        laser: Any = sim.world.sensor
        vehicle, sectors = sim.world.vehicle, len(sim.readings) - 1
        angles = np.arctan2(laser.sin[:sectors], laser.cos[:sectors])

        def act(sim: Simulation, _: None) -> bool:
            sim.state.command[:2] = np.ravel(
                self.command(sim.readings[None, 1:], angles, vehicle.half_width, vehicle.limit[1])
            )
            return True

        return Controller(None, act)

    @property
    def own_speed(self) -> float:
        return self.speed
