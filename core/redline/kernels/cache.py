"""Keeping compiled kernels between processes, in a file for each."""

import hashlib
import pickle
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, compiler, serialize

from redline.runtime.cache_folder import cache_root


class KernelCache(caching.NullCache):  # type: ignore[misc]
    """numba's own cache numbers its files, so two processes that save at once can swap their kernels.

    A folder that cannot be read or written costs a compilation, and is no error.
    """

    def __init__(self, function: Callable[..., Any], source_digest: str) -> None:
        self._name = f"{function.__module__}.{function.__qualname__}"
        self._folder = cache_root() / source_digest

    def _file(self, signature: Any, codegen: Any) -> Path:
        key = (str(signature), codegen.magic_tuple(), numba.__version__, sys.version)
        return self._folder / f"{self._name}-{hashlib.sha256(repr(key).encode()).hexdigest()[:20]}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        try:
            parts = pickle.loads(self._file(signature, context.codegen()).read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):
            return None
        return compiler.CompileResult._rebuild(context, *parts)

    def save_overload(self, signature: Any, result: Any) -> None:
        # Such code holds addresses, which mean nothing in another process.
        if result.library.has_dynamic_globals:
            return
        with suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self._folder) as folder:
                draft = Path(folder, "draft")
                draft.write_bytes(serialize.dumps(result._reduce()))
                draft.replace(self._file(signature, result.codegen))
