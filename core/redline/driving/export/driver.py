"""Joining a policy's sensor and controller into one ONNX file."""

from redline.driving.export.controllers.base import CONTROLLER_GRAPHS
from redline.driving.export.graph import COMMAND_SHAPE, Graph
from redline.driving.export.onnx_file import onnx_bytes
from redline.driving.export.sensors.base import SENSOR_GRAPHS
from redline.driving.spec import DrivingSpec
from redline.errors import UserError
from redline.learning.policy import Policy


def _refusal(cause: str) -> UserError:
    return UserError(f"{cause}; this run's policy exports as .npz")


def export_driver(policy: Policy) -> bytes:
    spec = policy.spec
    if not isinstance(spec, DrivingSpec):
        raise _refusal("only a run that drives a car exports as ONNX")
    # By kind and not by class: a plugin that subclasses one of ours need not behave like it.
    if (sensor := SENSOR_GRAPHS.get(spec.perception.kind)) is None:
        raise _refusal(f"the sensor `{spec.perception.kind}` has no ONNX export")
    if (controller := CONTROLLER_GRAPHS.get(spec.agent.kind)) is None:
        raise _refusal(f"the agent `{spec.agent.kind}` has no ONNX export")
    if (controls := len(spec.vehicle.controls)) != COMMAND_SHAPE[1]:
        raise _refusal(f"an ONNX driver commands speed and steering, and this car has {controls} controls")
    graph = Graph()
    command = controller(graph, spec, sensor(graph, spec), policy.arrays)
    metadata = {"period_s": str(spec.period_s), "spec": spec.model_dump_json()}
    return onnx_bytes(graph.inputs, graph.outputs(command), metadata)
