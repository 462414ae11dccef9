"""The features that `perception.speeds` gives a network."""

from redline.driving.export.graph import Graph
from redline.driving.export.tensor import Tensor, concatenate
from redline.driving.spec import DrivingSpec
from redline.errors import UserError

# The input that measures each control.
_INPUTS = {"v": "speed", "w": "turn"}


def speed_features(graph: Graph, spec: DrivingSpec) -> Tensor:
    """The value in effect of each control, with its range scaled to ±1."""
    controls = spec.vehicle.controls
    for control in controls:
        if control.name not in _INPUTS:
            raise UserError(f"this network sees its car's `{control.name}`, for which ONNX has no input")
    values = concatenate([graph.input(_INPUTS[control.name], 1, 1) for control in controls])
    vehicle = spec.vehicle.params(spec.period_s)
    return (values / vehicle.half_range[: len(controls)] - vehicle.middle[: len(controls)]).clip(-1.0, 1.0)
