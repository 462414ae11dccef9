"""Arrays that are slow to work out, kept in memory or else in a folder that processes share."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from redline.runtime.byte_cache import ByteCache
from redline.runtime.slow_work import announce_slow_work

Rows = NDArray[Any]
_MEMORY_BYTES = 64_000_000
_FOLDER_BYTES = 512_000_000
# What even a tiny entry takes.
_BLOCK_BYTES = 4096


def _write(file: BinaryIO, chunks: Iterable[Rows]) -> None:
    """An `.npy`, a chunk at a time. Its header has room for any length, so it is written again."""
    rows = 0
    for chunk in chunks:
        rows += len(chunk)
        file.seek(0)
        npy.write_array_header_1_0(file, npy.header_data_from_array_1_0(chunk) | {"shape": (rows,)})
        file.seek(0, os.SEEK_END)
        file.write(chunk.tobytes())


class ArrayCache:
    """One-dimensional arrays by name."""

    def __init__(self) -> None:
        # Its files are mapped, so only the rows that are read take memory.
        self.folder: Path | None = None
        self._memory = ByteCache[str, Rows](_MEMORY_BYTES, lambda rows: rows.nbytes + _BLOCK_BYTES)

    def get_or_make(self, name: str, chunks: Callable[[], Iterable[Rows]]) -> Rows:
        if self.folder is None:
            if name not in self._memory.held():
                announce_slow_work(name)
            return self._memory.get_or_make(name, lambda: np.concatenate(list(chunks())))
        path = self.folder / f"{name}.npy"
        with suppress(FileNotFoundError):
            os.utime(path)
            return np.asarray(np.load(path, mmap_mode="r"))
        announce_slow_work(name)
        unfinished = self.folder / f"{os.getpid()}.part"
        with unfinished.open("wb") as file:
            _write(file, chunks())
        rows = np.asarray(np.load(unfinished, mmap_mode="r"))
        self._make_room(self.folder, rows.nbytes)
        unfinished.replace(path)
        return rows

    @staticmethod
    def _make_room(folder: Path, needed: int) -> None:
        files = []
        for path in folder.glob("*.npy"):
            with suppress(FileNotFoundError):
                status = path.stat()
                files.append((status.st_mtime, status.st_size + _BLOCK_BYTES, path))
        for _, size, path in sorted(files, reverse=True):
            needed += size
            if needed > _FOLDER_BYTES:
                path.unlink(missing_ok=True)

    def held(self) -> list[str]:
        return [path.stem for path in self.folder.glob("*.npy")] if self.folder else self._memory.held()

    def discard(self, name: str) -> None:
        self._memory.discard(name)
        if self.folder:
            (self.folder / f"{name}.npy").unlink(missing_ok=True)


ARRAYS = ArrayCache()
