"""The two decorators through which all numba code is compiled."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event

from redline.formats.arrays import Array as Array
from redline.kernels.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])
# One element of a structured array. Compiled code and Python both change it in place.
Record = Any


def new_records(dtype: np.dtype[Any], count: int) -> Array:
    """Zeroed records whose fields read as attributes in Python, as they do in compiled code."""
    return np.zeros(count, np.dtype((np.record, dtype)))


def new_record(dtype: np.dtype[Any], **fields: Any) -> Record:
    record = new_records(dtype, 1)[0]
    for name, value in fields.items():
        record[name] = value
    return record


def copy_record(record: Record) -> Record:
    """One that can be changed. NumPy drops what is assigned to a record that was pickled or copied."""
    return np.array([record], record.dtype)[0]


def record_type(**fields: Any) -> np.dtype[Any]:
    return np.dtype(list(fields.items()), align=True)


def _compile(function: Function, **options: bool) -> Function:
    # Kernels never allocate, so reference counting is off: it costs more than a step does.
    dispatcher = numba.njit(error_model="numpy", _nrt=False, **options)(function)
    dispatcher._cache = KernelCache(function)
    return cast(Function, dispatcher)


def kernel(function: Function) -> Function:
    """Compile an entry point, which is free of the GIL while it runs."""
    return _compile(function, nogil=True)


def inlined(function: Function) -> Function:
    """Compile a piece that kernels take into their loops."""
    return _compile(function, forceinline=True, no_cfunc_wrapper=True)


class CompileTimer(event.Listener):  # type: ignore[misc]
    """The seconds that one thread spends compiling kernels, loading them, or waiting for another to."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._thread = threading.get_ident()
        self._began: list[float] = []

    def on_start(self, _: Any) -> None:
        if threading.get_ident() == self._thread:
            self._began.append(time.monotonic())

    def on_end(self, _: Any) -> None:
        if threading.get_ident() == self._thread and self._began:
            began = self._began.pop()
            if not self._began:
                self.seconds += time.monotonic() - began


@contextmanager
def timing_compilation() -> Iterator[CompileTimer]:
    with event.install_listener("numba:compiler_lock", CompileTimer()) as timer:
        yield timer
