"""`dqn`, `ppo` and `es`."""

from redline.driving.export.controllers.base import CONTROLLER_GRAPHS, continuous_command, listed_command
from redline.driving.export.graph import Graph
from redline.driving.export.sensors.base import SensorGraph
from redline.driving.export.tensor import Tensor
from redline.driving.spec import DrivingSpec
from redline.formats.arrays import Arrays
from redline.networks import ACTOR, forward


def network_command(graph: Graph, spec: DrivingSpec, sensor: SensorGraph, policy: Arrays) -> Tensor:
    outputs = forward(policy, ACTOR, sensor.observation())
    return (
        listed_command(spec, outputs.argmax()) if spec.commands else continuous_command(graph, spec, outputs)
    )


CONTROLLER_GRAPHS.add("dqn", network_command)
CONTROLLER_GRAPHS.add("ppo", network_command)
CONTROLLER_GRAPHS.add("es", network_command)
