"""Named arrays as bytes. Everything binary that Redline stores is an `.npz` with no pickle in it."""

import hashlib
import io
from collections.abc import Mapping
from typing import Any

import numpy as np

Array = np.ndarray[Any, np.dtype[Any]]
Arrays = dict[str, Array]

_COMPRESS_BYTES = 16_000_000


def pack(arrays: Mapping[str, Any]) -> bytes:
    buffer = io.BytesIO()
    large = sum(np.asarray(array).nbytes for array in arrays.values()) > _COMPRESS_BYTES
    (np.savez_compressed if large else np.savez)(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def unpack(data: bytes) -> Arrays:
    return read_arrays(io.BytesIO(data))


def write_arrays(file: Any, arrays: Mapping[str, Any]) -> None:
    """Uncompressed and a part at a time, to a file that need not seek."""
    np.savez(file, allow_pickle=False, **arrays)


def read_arrays(file: Any) -> Arrays:
    with np.load(file, allow_pickle=False) as archive:
        return dict(archive)


def fingerprint(arrays: Mapping[str, Any]) -> str:
    """SHA-256 of the names, types, shapes and values."""
    digest = hashlib.sha256()
    for name in sorted(arrays):
        array = np.asarray(arrays[name])
        digest.update(f"{name}:{array.dtype.str}:{array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()
