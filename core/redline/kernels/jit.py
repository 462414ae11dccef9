"""The decorators through which all numba code is compiled. numba is imported at the first call."""

import inspect
from collections.abc import Callable
from functools import cached_property, update_wrapper
from typing import Any, TypeVar, cast

from redline.kernels.records import class_of
from redline.kernels.sources import source_digest

Function = TypeVar("Function", bound=Callable[..., Any])
# Kernels never allocate, so reference counting is off: it costs more than a step does.
_OPTIONS = {"error_model": "numpy", "_nrt": False}
_INLINED = {"forceinline": True, "no_cfunc_wrapper": True}


class _Compiled:
    def __init__(self, function: Callable[..., Any], **options: bool) -> None:
        update_wrapper(self, function)
        self._function = function
        self._options = options
        self._digest = source_digest(function.__module__)

    @cached_property
    def dispatcher(self) -> Any:
        import numba

        from redline.kernels.cache import KernelCache

        dispatcher = numba.njit(**_OPTIONS, **self._options)(self._function)
        dispatcher._cache = KernelCache(self._function, self._digest)
        return dispatcher

    @property
    def _numba_type_(self) -> Any:
        """How numba types this object where another kernel calls it."""
        return self.dispatcher._numba_type_

    def __call__(self, *arguments: Any) -> Any:
        return self.dispatcher(*arguments)


class _Virtual:
    def __init__(self, method: Callable[..., Any]) -> None:
        update_wrapper(self, method)
        self._method = method

    @cached_property
    def _numba_type_(self) -> Any:
        from numba.core.registry import cpu_target
        from numba.extending import overload

        def choose(record_type: Any, *_: Any) -> Any:
            return getattr(class_of(record_type.fields), self._method.__name__)

        choose.__signature__ = inspect.signature(self._method)  # type: ignore[attr-defined]
        overload(self._method, jit_options=_OPTIONS | _INLINED, strict=False)(choose)
        cpu_target.typing_context.refresh()
        return cpu_target.typing_context.resolve_value_type(self._method)

    def __call__(self, *_: Any) -> Any:
        raise TypeError(f"only compiled code can call {self._method.__qualname__}")


def kernel(function: Function) -> Function:
    """Compile an entry point, which is free of the GIL while it runs."""
    return cast(Function, _Compiled(function, nogil=True))


def inlined(function: Function) -> Function:
    """Compile a piece that kernels take into their loops."""
    return cast(Function, _Compiled(function, **_INLINED))


def virtual(method: Function) -> Function:
    """A function for kernels that calls this method of a `TaggedRecord`, or its subclass's override.

    The choice is made as the kernel compiles, so it costs nothing per step.
    """
    return cast(Function, _Virtual(method))
