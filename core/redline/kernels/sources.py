"""Digests of the source behind a kernel.

numba notices only edits to a function's own file, and would keep a stale copy of its callees and constants.
"""

import hashlib
import re
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

_IMPORT = re.compile(r"^(?:import ([\w.]+)|from ([\w.]+) import (\([^)]*|.*))", re.MULTILINE)


def _file_of(module: str) -> Path | None:
    name = getattr(sys.modules.get(module), "__file__", None)
    return Path(name) if name and name.endswith(".py") else None


@cache
def _source(module: str) -> str:
    file = _file_of(module)
    # A module's intrinsics need numba, so it imports them late.
    files = file.parent.glob(f"{file.stem}_intrinsics.py") if file else ()
    return "".join(each.read_text(encoding="utf-8") for each in (file, *files) if each)


def _imports(module: str) -> Iterator[str]:
    """The modules of Redline and of its own package that it names at its top level."""
    for plain, package, names in _IMPORT.findall(_source(module)):
        if (plain or package).startswith(("redline", module.partition(".")[0])):
            yield plain or package
            yield from (f"{package}.{name}" for name in re.findall(r"\w+", names))


@cache
def _direct_imports(module: str) -> set[str]:
    return set(filter(_file_of, _imports(module)))


@cache
def source_digest(module: str) -> str:
    """Of a module and all that it imports. Ask while it is being imported, before its files can change."""
    closure = [module]
    for each in closure:
        closure += _direct_imports(each).difference(closure)
    return hashlib.sha256("".join(map(_source, sorted(closure))).encode()).hexdigest()[:16]
