"""Steering by the line's offset, at a steady speed."""

from redline.driving.sensors import camera
from redline.driving.simulator import Actor, advance
from redline.driving.spec import MAX_TURN_RATE, DrivingSpec
from redline.driving.state import Simulation
from redline.driving.vehicles.base import STEP_S
from redline.kernels.jit import Record, inlined, kernel, new_record, record_type
from redline.spec.agents import PidAgent

_PID = record_type(
    speed="f8", proportional="f8", integral="f8", derivative="f8", row="i8", error="f8", total="f8"
)


@inlined
def _steer(sim: Simulation, pid: Record) -> bool:
    point = sim.readings[pid.row]
    starting = sim.drive.episode_steps == 0
    if starting:
        pid.error = pid.total = 0.0
    # With the line out of sight, keep turning toward where it was.
    error = pid.error if point < 0.0 else (camera.CENTRE_PX - point) / camera.CENTRE_PX
    change = 0.0 if starting else (error - pid.error) / STEP_S
    pid.error = error
    pid.total += error * STEP_S
    turn = pid.proportional * error + pid.integral * pid.total + pid.derivative * change
    sim.drive.command_v = pid.speed
    sim.drive.command_w = min(max(turn, -MAX_TURN_RATE), MAX_TURN_RATE)
    return True


@kernel
def _drive_fast(sim: Simulation, pid: Record, until: int) -> None:
    while advance(sim, until) and _steer(sim, pid):
        pass


def pid_pilot(spec: DrivingSpec) -> Actor:
    assert isinstance(spec.agent, PidAgent)
    row = spec.steering_reading
    return Actor(new_record(_PID, row=row, **spec.agent.model_dump(exclude={"kind"})), _steer, _drive_fast)
