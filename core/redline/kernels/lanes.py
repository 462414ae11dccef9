"""Sixteen float32 numbers that compiled code works on at once, with + - * / and the functions here.

LLVM maps them onto whatever vector registers the machine has, with the same bits on each. numba's own
vectoriser needs longer loops than a scan has. A plain number stands for itself in every lane.
"""

from collections.abc import Callable
from typing import Any

from redline.formats.arrays import Array

Lanes = Any


class _Intrinsic:
    """Imports numba only when a kernel that calls it compiles."""

    def __init__(self, name: str) -> None:
        self._name = name

    @property
    def _numba_type_(self) -> Any:
        from numba.core.registry import cpu_target

        from redline.kernels import lanes_intrinsics

        cpu_target.target_context.refresh()
        cpu_target.typing_context.refresh()
        return cpu_target.typing_context.resolve_value_type(getattr(lanes_intrinsics, self._name))

    def __call__(self, *_: Any) -> Any:
        raise TypeError(f"only compiled code can call {self._name}")


# These read a contiguous array's memory as float32 numbers, from the one with this index.
load: Callable[[Array, int], Lanes] = _Intrinsic("load")
load_one: Callable[[Array, int], float] = _Intrinsic("load_one")
filled: Callable[[float], Lanes] = _Intrinsic("filled")
absolute: Callable[[Lanes], Lanes] = _Intrinsic("absolute")
# Both give the second where the first is not a number.
maximum: Callable[[Lanes, Lanes], Lanes] = _Intrinsic("maximum")
minimum: Callable[[Lanes, Lanes], Lanes] = _Intrinsic("minimum")
# The second where the first is at least 0, and the third elsewhere.
where_not_negative: Callable[[Lanes, Lanes, Lanes], Lanes] = _Intrinsic("where_not_negative")
# Of lanes that are not negative.
largest: Callable[[Lanes], float] = _Intrinsic("largest")
any_at_least: Callable[[Lanes, Lanes], bool] = _Intrinsic("any_at_least")
