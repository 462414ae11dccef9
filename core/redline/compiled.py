"""The two decorators through which all numba code is compiled, and its cache."""

import hashlib
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
import platformdirs

from redline.arrays import Array as Array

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


def record_type(**fields: Any) -> np.dtype[Any]:
    return np.dtype(list(fields.items()), align=True)


def cache_root() -> str:
    return os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("redline")


@cache
def _compiled_sources(package: Path) -> bytes:
    sources = (path.read_bytes() for path in sorted(package.rglob("*.py")))
    return b"".join(
        source for source in sources if b"redline.compiled" in source or b"numba.extending" in source
    )


@cache
def _cache_folder(package: Path) -> str:
    # numba notices only edits to a function's own file, and would keep a stale copy of its callees.
    digest = hashlib.sha256(_compiled_sources(Path(__file__).parent) + _compiled_sources(package))
    return str(Path(cache_root(), digest.hexdigest()[:16]))


def _compile(function: Function, **options: bool) -> Function:
    package = Path(function.__code__.co_filename).parents[function.__module__.count(".") - 1]
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _cache_folder(package)
    try:
        # Kernels never allocate, so reference counting is off: it costs more than a step does.
        return cast(Function, numba.njit(cache=True, error_model="numpy", _nrt=False, **options)(function))
    finally:
        numba.config.CACHE_DIR = users_folder


def kernel(function: Function) -> Function:
    """Compile an entry point, which is free of the GIL while it runs."""
    return _compile(function, nogil=True)


def inlined(function: Function) -> Function:
    """Compile a piece that kernels take into their loops."""
    return _compile(function, forceinline=True, no_cfunc_wrapper=True)
