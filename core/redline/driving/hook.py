"""Calling a user's compiled reward by its address, so that the kernels need no compiling for it."""

from functools import cached_property
from typing import Any


def _typed_call(_: Any, address: Any, values: Any) -> Any:
    from llvmlite import ir
    from numba import types

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        shape = ir.FunctionType(ir.DoubleType(), [ir.DoubleType()] * values.count)
        floats = [builder.extract_value(arguments[1], index) for index in range(values.count)]
        return builder.call(builder.inttoptr(arguments[0], shape.as_pointer()), floats)

    return types.float64(address, values), generate


class _CallAt:
    """Calls the C function at an address with a tuple of floats. numba is imported when a kernel compiles."""

    @cached_property
    def _numba_type_(self) -> Any:
        from numba.core.registry import cpu_target
        from numba.extending import intrinsic

        self._intrinsic = intrinsic(_typed_call)
        cpu_target.typing_context.refresh()
        return cpu_target.typing_context.resolve_value_type(self._intrinsic)


call_at: Any = _CallAt()
