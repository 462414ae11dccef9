"""The LLVM instructions behind `lanes`."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 16
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_LANES = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _widened(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _LANES:
        return value
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_FLOATS(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTEGERS(None))


def _all_widened(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    return [_widened(context, builder, *pair) for pair in zip(values, signature.args, strict=True)]


def _operation(emit: Callable[..., Any], result: Any = _LANES) -> Any:
    """A function of lanes, in which a plain number stands for itself in every lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *_all_widened(context, builder, signature, values))

    by_arguments = {
        1: lambda _, a: (result(a), generate),
        2: lambda _, a, b: (result(a, b), generate),
        3: lambda _, a, b, c: (result(a, b, c), generate),
    }
    return intrinsic(by_arguments[emit.__code__.co_argcount - 1])


def _overload(symbol: Any, instruction: str) -> None:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*_all_widened(context, builder, signature, values))

    type_callable(symbol)(lambda _: lambda a, b: _LANES if _LANES in (a, b) else None)
    for kinds in ((_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)):
        lower_builtin(symbol, *kinds)(generate)


_overload(operator.add, "fadd")
_overload(operator.sub, "fsub")
_overload(operator.mul, "fmul")
_overload(operator.truediv, "fdiv")


def _call(builder: Any, name: str, result: Any, value: Any) -> Any:
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(result, [value.type]), name)
    return builder.call(function, [value])


def _largest(builder: Any, a: Any) -> Any:
    # Floats that are not negative sort as their bits do.
    bits = _call(builder, "llvm.vector.reduce.smax.v16i32", ir.IntType(32), builder.bitcast(a, _INTEGERS))
    return builder.bitcast(bits, ir.FloatType())


def _any_at_least(builder: Any, a: Any, b: Any) -> Any:
    mask = builder.bitcast(builder.fcmp_ordered(">=", a, b), ir.IntType(WIDTH))
    return builder.icmp_unsigned("!=", mask, mask.type(0))


filled = _operation(lambda _, a: a)
absolute = _operation(lambda builder, a: _call(builder, "llvm.fabs.v16f32", _FLOATS, a))
maximum = _operation(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
minimum = _operation(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
where_not_negative = _operation(
    lambda builder, test, a, b: builder.select(builder.fcmp_ordered(">=", test, _FLOATS(None)), a, b)
)
largest = _operation(_largest, types.float32)
any_at_least = _operation(_any_at_least, types.boolean)


def _float_at(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    address = builder.gep(builder.bitcast(data, ir.FloatType().as_pointer()), [values[1]])
    kind = context.get_value_type(signature.return_type)
    return builder.load(builder.bitcast(address, kind.as_pointer()), align=4, typ=kind)


load = intrinsic(lambda _, array, index: (_LANES(array, types.int64), _float_at))
load_one = intrinsic(lambda _, array, index: (types.float32(array, types.int64), _float_at))
