"""What passes between the API and its children. Both ends are ours, so a message is a pickle."""

import pickle
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from redline.runtime.slow_work import Cost

LENGTH = struct.Struct("!Q")


@dataclass(frozen=True)
class Setup:
    database_url: str
    quota: int
    folder: Path
    quick: bool


@dataclass(frozen=True)
class Call:
    """An HTTP request whose token has been checked."""

    scope: dict[str, Any]
    body: bytes


@dataclass(frozen=True)
class Reply:
    status: int
    headers: list[tuple[bytes, bytes]]
    # None if it is large, and so is in the child's `spool_path`.
    body: bytes | None


@dataclass(frozen=True)
class TooSlow:
    """The reply to a request that needs costlier work than it was allowed."""

    product: str | None
    cost: Cost


def spool_path(folder: Path, pid: int) -> Path:
    return folder / f"{pid}.answer"


def encode(message: object) -> bytes:
    data = pickle.dumps(message)
    return LENGTH.pack(len(data)) + data
