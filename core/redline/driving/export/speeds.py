"""The features that `perception.speeds` gives a network."""

import numpy as np

from redline.driving.export.graph import Graph
from redline.driving.export.tensor import Tensor, concatenate
from redline.driving.spec import DrivingSpec
from redline.errors import UserError

# The input that measures each control.
_INPUTS = {"v": "speed", "w": "turn"}
# The fields of a steered car's state that hold its driver's commands, by their place in `_recalled`.
_RECALLED = ("asked_v", "asked_steering", "asked_v_1", "asked_steering_1", None, "asked_steering_2")


def _recalled(graph: Graph) -> Tensor:
    """The latest commands, newest first."""
    commands = graph.memory(1, len(_RECALLED))
    commands.next = concatenate([graph.command, commands.last[:, :-2]])
    return commands.last


def speed_features(graph: Graph, spec: DrivingSpec) -> Tensor:
    """What the driver feels of its car, with each control's range scaled to ±1."""
    fields = spec.vehicle.felt_fields
    for name in fields:
        if name not in (*_INPUTS, *_RECALLED):
            raise UserError(f"this network sees its car's `{name}`, for which ONNX has no input")
    known = {name: graph.input(_INPUTS[name], 1, 1) for name in fields if name in _INPUTS}
    if len(known) < len(fields):
        recalled = _recalled(graph)
        known |= {name: recalled[:, place : place + 1] for place, name in enumerate(_RECALLED) if name}
    values = concatenate([known[name] for name in fields])
    vehicle = spec.vehicle.params(spec.period_s)
    controls = np.arange(len(fields)) % len(spec.vehicle.controls)
    return (values / vehicle.half_range[controls] - vehicle.middle[controls]).clip(-1.0, 1.0)
