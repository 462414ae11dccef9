"""What a controller's part of the graph is: a function that gives the command."""

from collections.abc import Callable

from redline.driving.export.graph import COMMAND_SHAPE, Graph
from redline.driving.export.sensors.base import SensorGraph
from redline.driving.export.tensor import Tensor, as_tensor, concatenate
from redline.driving.spec import DrivingSpec
from redline.driving.vehicles.base import CRAWL_SHARE
from redline.formats.arrays import Arrays
from redline.spec.registry import Registry

ControllerGraph = Callable[[Graph, DrivingSpec, SensorGraph, Arrays], Tensor]


def listed_command(spec: DrivingSpec, action: Tensor) -> Tensor:
    return as_tensor(spec.commands).take(action, axis=0).reshape(*COMMAND_SHAPE)


def continuous_command(graph: Graph, spec: DrivingSpec, action: Tensor) -> Tensor:
    vehicle = spec.vehicle.params(spec.period_s, throttle=spec.actions == "throttle")
    controls = action.shape[1]
    command = (action.clip(-1.0, 1.0) + vehicle.middle[:controls]) * vehicle.half_range[:controls]
    if not vehicle.faster:
        return command
    throttle = action[:, :1]
    change = throttle.clip(0.0, 1.0) * vehicle.faster + throttle.clip(-1.0, 0.0) * vehicle.slower
    speed = (graph.input("speed", 1, 1) + change).clip(CRAWL_SHARE * vehicle.limit[0], vehicle.limit[0])
    return concatenate([speed, command[:, 1:]])


CONTROLLER_GRAPHS = Registry[ControllerGraph](
    *(f"redline.driving.export.controllers.{name}" for name in ("table", "pid", "network", "gap"))
)
