"""Writing tensors as an ONNX model. Only this module imports onnx, which is slow to load."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from redline.driving.export.tensor import Tensor

# Those of ONNX 1.12, so that the older runtimes on robots load the file.
_OPSET = 17
_IR_VERSION = 8


def _attribute(value: Any) -> Any:
    return helper.np_dtype_to_tensor_dtype(value) if isinstance(value, np.dtype) else value


def _declared(tensors: Mapping[str, Tensor]) -> list[onnx.ValueInfoProto]:
    return [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(tensor.dtype), tensor.shape)
        for name, tensor in tensors.items()
    ]


def onnx_bytes(
    inputs: Mapping[str, Tensor], outputs: Mapping[str, Tensor], metadata: dict[str, str]
) -> bytes:
    """An output may depend, by name, on those before it."""
    names: dict[Tensor, str] = {}
    nodes = []
    constants = []

    def write(tensor: Tensor) -> str:
        if tensor.op == "Named":
            return str(tensor.attributes["name"])
        if tensor not in names:
            arguments = [write(each) for each in tensor.inputs]
            name = names[tensor] = f"{tensor.op}_{len(names)}"
            if tensor.op == "Constant":
                constants.append(numpy_helper.from_array(tensor.attributes["value"], name))
            else:
                attributes = {key: _attribute(value) for key, value in tensor.attributes.items()}
                nodes.append(helper.make_node(tensor.op, arguments, [name], **attributes))
        return names[tensor]

    for name, tensor in outputs.items():
        nodes.append(helper.make_node("Identity", [write(tensor)], [name]))
    model = helper.make_model(
        helper.make_graph(nodes, "driver", _declared(inputs), _declared(outputs), constants),
        producer_name="redline",
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid("", _OPSET)],
    )
    helper.set_model_props(model, metadata)
    onnx.checker.check_model(model, full_check=True)
    return bytes(model.SerializeToString())
