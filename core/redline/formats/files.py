"""Reading a user's file without taking in more than its limit."""

from pathlib import Path

from redline.errors import UserError


def read_limited(path: Path, limit: int) -> bytes:
    with path.open("rb") as file:
        data = file.read(limit + 1)
    if len(data) > limit:
        raise UserError(f"{path} is larger than the limit of {limit // 1024:,} KiB")
    return data
