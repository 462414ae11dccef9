"""A checkpoint's `.npz` file as rows: whole pieces, and a tail that stays in the checkpoint's own row."""

import hashlib
import zlib
from typing import NamedTuple

from sqlalchemy import Connection, delete, select

from redline_db.database import insert_or
from redline_db.models import CheckpointPieceRow, CheckpointRow

# Part of the stored format.
PIECE_BYTES = 4 * 1024 * 1024


class Key(NamedTuple):
    """A piece of a run: the attempt that wrote it, and the hash of its content."""

    attempt: int
    sha256: str


def digest(piece: bytes) -> str:
    return hashlib.sha256(piece).hexdigest()


def deflate(piece: bytes) -> bytes:
    """Flat-coloured frames shrink a hundredfold. Noise and weights would only cost time, so they stay."""
    sample = b"".join(piece[start : start + 4096] for start in range(0, PIECE_BYTES, PIECE_BYTES // 8))
    if len(zlib.compress(sample, 1)) > len(sample) // 4:
        return piece
    return min(piece, zlib.compress(piece, 1), key=len)


def add(connection: Connection, run_id: str, key: Key, data: bytes) -> None:
    """`data` is a piece, as it is or from `deflate`."""
    row = insert_or(connection, CheckpointPieceRow).on_conflict_do_nothing()
    connection.execute(row, {"run_id": run_id, "data": data, **key._asdict()})


def read(connection: Connection, run_id: str, key: Key) -> bytes | None:
    data = connection.scalar(select(CheckpointPieceRow.data).filter_by(run_id=run_id, **key._asdict()))
    return zlib.decompress(data) if data and len(data) < PIECE_BYTES else data


def drop(connection: Connection, run_id: str, key: Key) -> None:
    connection.execute(delete(CheckpointPieceRow).filter_by(run_id=run_id, **key._asdict()))


def add_first_checkpoint(connection: Connection, run_id: str, file: bytes) -> None:
    """In the transaction that makes the run."""
    tail = len(file) - len(file) % PIECE_BYTES
    starts = range(0, tail, PIECE_BYTES)
    keys = [Key(0, digest(file[start : start + PIECE_BYTES])) for start in starts]
    values = {"run_id": run_id, "steps": 0, "train_seconds": 0.0, "data": file[tail:], "pieces": keys}
    connection.execute(insert_or(connection, CheckpointRow), values)
    for key, start in zip(keys, starts, strict=True):
        add(connection, run_id, key, file[start : start + PIECE_BYTES])
