"""`pid`: steering by the line's offset, at a steady speed."""

from typing import ClassVar, Literal

from pydantic import Field

from redline.driving.controllers.base import DRIVERS, Driver
from redline.driving.simulator import Controller
from redline.driving.step import advance
from redline.driving.world import Simulation
from redline.formats.arrays import Arrays
from redline.kernels.jit import inlined, kernel
from redline.kernels.records import Record, array_of
from redline.spec.base import Number


class _Pid(Record):
    speed: float
    proportional: float
    integral: float
    derivative: float
    # The last error, and the integral of all.
    error: float
    total: float


@inlined
def _act(sim: Simulation, pid: _Pid) -> bool:
    sensor, vehicle = sim.world.sensor, sim.world.vehicle
    point = sim.readings[sensor.steering_reading]
    starting = sim.state.episode.steps == 0
    if starting:
        pid.error = pid.total = 0.0
    # With the line out of sight, keep turning toward where it was.
    error = pid.error if point < 0.0 else (sensor.centre - point) / sensor.centre
    change = 0.0 if starting else (error - pid.error) / vehicle.period
    pid.error = error
    pid.total += error * vehicle.period
    turn = pid.proportional * error + pid.integral * pid.total + pid.derivative * change
    sim.state.command[0] = pid.speed
    sim.state.command[1] = min(max(turn, -vehicle.limit[1]), vehicle.limit[1])
    return True


@kernel
def _drive_fast(sim: Simulation, pid: _Pid, until: int) -> None:
    while advance(sim, until) and _act(sim, pid):
        pass


@DRIVERS.register("pid")
class PidAgent(Driver):
    """It learns nothing. Its error is the line's offset, which is 1 at the image's edge."""

    kind: Literal["pid"] = "pid"
    speed: Number = Field(default=3.0, gt=0, le=20)
    proportional: Number = Field(default=4.0, ge=0, le=1000)
    integral: Number = Field(default=0.0, ge=0, le=1000)
    derivative: Number = Field(default=0.1, ge=0, le=1000)
    learns: ClassVar[bool] = False
    takes_listed: ClassVar[bool] = False

    def controller(self, sim: Simulation, policy: Arrays) -> Controller:
        pid = _Pid.blank(**self.model_dump(exclude={"kind"}))
        return Controller(pid, _act, _drive_fast, live_arrays={"pid": array_of(pid)})

    @property
    def goes_by_steering_reading(self) -> bool:
        return True

    @property
    def own_speed(self) -> float:
        return self.speed
