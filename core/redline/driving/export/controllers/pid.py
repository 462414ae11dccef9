"""`pid`."""

from typing import cast

from redline.driving.controllers.pid import PidAgent
from redline.driving.export.controllers.base import CONTROLLER_GRAPHS
from redline.driving.export.graph import Graph
from redline.driving.export.sensors.base import SensorGraph
from redline.driving.export.tensor import Tensor, as_tensor, concatenate, where
from redline.driving.spec import DrivingSpec
from redline.formats.arrays import Arrays


def pid_command(graph: Graph, spec: DrivingSpec, sensor: SensorGraph, policy: Arrays) -> Tensor:
    pid = cast(PidAgent, spec.agent)
    point = sensor.steering_point()
    error = graph.memory(1, 1)
    total = graph.memory(1, 1)
    # With the line out of sight, keep turning toward where it was.
    error.next = where(point < 0.0, error.last, sensor.offsets(point))
    total.next = total.last + error.next * spec.period_s
    change = where(graph.started, (error.next - error.last) / spec.period_s, 0.0)
    turn = error.next * pid.proportional + total.next * pid.integral + change * pid.derivative
    limit = spec.vehicle.controls[1].limit
    return concatenate([as_tensor([[pid.speed]]), turn.clip(-limit, limit)])


CONTROLLER_GRAPHS.add("pid", pid_command)
