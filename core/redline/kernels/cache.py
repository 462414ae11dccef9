"""Where compiled kernels are kept between processes.

numba notices only edits to a function's own file, and would keep a stale copy of its callees and
constants. Here each module's kernels are kept under a digest of all the source that it imports.
"""

import hashlib
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Self

from numba.core import caching

from redline.runtime.cache_folder import cache_root

_IMPORT = re.compile(r"^(?:import (redline[\w.]*)|from (redline[\w.]*) import (\([^)]*|.*))", re.MULTILINE)


def _file_of(module: str) -> str | None:
    return getattr(sys.modules.get(module), "__file__", None)


@cache
def _source(module: str) -> str:
    return Path(_file_of(module) or "").read_text(encoding="utf-8")


def _imports(module: str) -> Iterator[str]:
    """The modules named at its top level, among other names that it takes from them."""
    for plain, package, names in _IMPORT.findall(_source(module)):
        yield plain or package
        yield from (f"{package}.{name}" for name in re.findall(r"\w+", names))


@cache
def _digest(module: str) -> str:
    closure = [module]
    for each in closure:
        closure += [name for name in set(_imports(each)) if _file_of(name) and name not in closure]
    sources = "".join(map(_source, sorted(closure)))
    return hashlib.sha256(sources.encode()).hexdigest()[:16]


class _Locator:
    """The protocol of numba's cache locators."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    @classmethod
    def from_function(cls, function: Callable[..., Any], _: str) -> Self:
        return cls(function)

    def get_cache_path(self) -> str:
        return str(cache_root() / self.get_source_stamp())

    def ensure_cache_path(self) -> None:
        Path(self.get_cache_path()).mkdir(parents=True, exist_ok=True)

    def get_source_stamp(self) -> str:
        return _digest(self._function.__module__)

    def get_disambiguator(self) -> str:
        return str(self._function.__code__.co_firstlineno)


class _Storage(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes: ClassVar = [_Locator]


class KernelCache(caching.FunctionCache):  # type: ignore[misc]
    """A folder that cannot be read or written costs a compilation, and is no error."""

    _impl_class = _Storage

    def _guard_against_spurious_io_errors(self) -> suppress:
        return suppress(OSError)
