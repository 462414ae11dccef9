"""Calling a user's compiled reward by its address, so that the kernels need no compiling for it."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic


@intrinsic  # type: ignore[untyped-decorator]
def call_at(_: Any, address: Any, values: Any) -> Any:
    """Call the C function at `address` with a tuple of floats."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        shape = ir.FunctionType(ir.DoubleType(), [ir.DoubleType()] * values.count)
        floats = [builder.extract_value(arguments[1], index) for index in range(values.count)]
        return builder.call(builder.inttoptr(arguments[0], shape.as_pointer()), floats)

    return types.float64(address, values), generate
