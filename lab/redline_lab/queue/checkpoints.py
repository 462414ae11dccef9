"""Saving a run's state, so that any worker can carry it on.

A checkpoint is an `.npz` file that is never whole in memory. Its pieces are written one by one, and then one
fenced step lists them as the latest. A worker lists only its own attempt's pieces and those of the latest
checkpoint, and drops no piece of a later attempt. So neither a crash nor a stale worker harms the latest.
"""

import io
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, select
from sqlalchemy.exc import IntegrityError

from redline.formats.arrays import Arrays, read_arrays, write_arrays
from redline_db import pieces
from redline_db.database import Database, insert_or
from redline_db.models import CheckpointPieceRow, CheckpointRow, RunRow
from redline_db.pieces import PIECE_BYTES, Key
from redline_lab.queue import leases
from redline_lab.queue.leases import Lease, LeaseLostError, RunProgress

Tick = Callable[[], None]

_CHECKPOINT = select(CheckpointRow).where(CheckpointRow.run_id == bindparam("run"))
_LISTED = select(CheckpointRow.pieces).where(CheckpointRow.run_id == bindparam("run"))
_STORED = select(CheckpointPieceRow.attempt, CheckpointPieceRow.sha256).where(
    CheckpointPieceRow.run_id == bindparam("run"), CheckpointPieceRow.attempt <= bindparam("claim")
)
_HELD = select(RunRow.number).where(
    RunRow.id == bindparam("run"), RunRow.attempt == bindparam("claim"), RunRow.state == "running"
)
# Autovacuum comes once a minute at best, and truncating would wait for a backup's lock.
_VACUUM = "VACUUM (SKIP_LOCKED, TRUNCATE false) checkpoint_pieces, checkpoints"


class Checkpoint(NamedTuple):
    steps: int
    train_seconds: float
    arrays: Arrays


def _bound(lease: Lease) -> dict[str, Any]:
    return {"run": lease.run_id, "claim": lease.attempt}


def _lost(lease: Lease) -> LeaseLostError:
    return LeaseLostError(f"attempt {lease.attempt} no longer holds run {lease.run_id}")


def _require_held(connection: Connection, lease: Lease, query: Any = _HELD) -> None:
    if connection.scalar(query, _bound(lease)) is None:
        raise _lost(lease)


def _unlisted(connection: Connection, lease: Lease, listed: Sequence[Key]) -> set[Key]:
    return {Key(*row) for row in connection.execute(_STORED, _bound(lease))} - set(listed)


class _Writer(io.RawIOBase):
    """Stores each whole piece of the file that is written to it, unless the latest checkpoint has it."""

    def __init__(self, database: Database, lease: Lease, tick: Tick) -> None:
        self._database = database
        self._lease = lease
        self._tick = tick
        self._keys: list[Key] = []
        self._known: dict[str, Key] = {}
        self._tail = bytearray()
        self._failed = False

    def write(self, data: Any) -> int:
        # A zip file writes its index even as an error unwinds it.
        if not self._failed:
            self._tail += data
            self._failed = True
            while len(self._tail) >= PIECE_BYTES:
                self._store(bytes(memoryview(self._tail)[:PIECE_BYTES]))
                del self._tail[:PIECE_BYTES]
            self._failed = False
        return len(data)

    def commit(self, progress: RunProgress) -> None:
        values = {
            "steps": progress.steps,
            "train_seconds": progress.train_seconds,
            "data": bytes(self._tail),
            "pieces": self._keys,
        }
        with self._database.writing() as connection:
            leases.note_checkpoint(connection, self._lease, progress)
            row = insert_or(connection, CheckpointRow).values(run_id=self._lease.run_id, **values)
            replaced = {name: row.excluded[name] for name in values}
            connection.execute(row.on_conflict_do_update(index_elements=["run_id"], set_=replaced))
            unlisted = _unlisted(connection, self._lease, self._keys)
        self._drop(unlisted)

    def _begin(self) -> None:
        """Make the row that pieces belong to, and free what earlier saves left."""
        lease = self._lease
        with self._database.writing() as connection:
            # The lock keeps the run from ending before the row is there to be deleted with it.
            _require_held(connection, lease, _HELD.with_for_update(read=True))
            blank = insert_or(connection, CheckpointRow).on_conflict_do_nothing()
            connection.execute(blank, {"run_id": lease.run_id, "steps": 0, "train_seconds": 0, "data": b""})
            listed = [Key(*each) for each in connection.scalar(_LISTED, _bound(lease)) or ()]
            unlisted = _unlisted(connection, lease, listed)
        self._known = {key.sha256: key for key in listed}
        self._drop(unlisted)
        if not self._database.is_sqlite:
            with self._database.autocommit() as connection:
                connection.exec_driver_sql(_VACUUM)

    def _store(self, piece: bytes) -> None:
        if not self._keys:
            self._begin()
        sha256 = pieces.digest(piece)
        if sha256 not in self._known:
            key = Key(self._lease.attempt, sha256)
            data = pieces.deflate(piece)
            try:
                with self._short_transaction() as connection:
                    _require_held(connection, self._lease)
                    pieces.add(connection, self._lease.run_id, key, data)
            except IntegrityError:
                # The run has just ended or been deleted.
                raise _lost(self._lease) from None
            self._known[sha256] = key
        self._keys.append(self._known[sha256])
        self._tick()

    def _drop(self, keys: set[Key]) -> None:
        for key in keys:
            with self._short_transaction() as connection:
                pieces.drop(connection, self._lease.run_id, key)
            self._tick()

    @contextmanager
    def _short_transaction(self) -> Iterator[Connection]:
        with self._database.writing() as connection:
            began = time.monotonic()
            yield connection
        if self._database.is_sqlite:
            # Its other writers poll for the lock, so they need to find it free now and then.
            time.sleep((time.monotonic() - began) / 2)


class _Reader(io.RawIOBase):
    """A checkpoint's file, with one piece in memory at a time."""

    def __init__(self, database: Database, lease: Lease, keys: list[Key], tail: bytes, tick: Tick) -> None:
        self._database = database
        self._lease = lease
        self._keys = keys
        self._tail = tail
        self._tick = tick
        self._position = 0
        self._size = len(keys) * PIECE_BYTES + len(tail)
        self._latest: tuple[int, bytes] = (-1, b"")

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def read(self, size: int = -1) -> bytes:
        end = self._size if size < 0 else min(self._position + size, self._size)
        parts = []
        while self._position < end:
            number, start = divmod(self._position, PIECE_BYTES)
            length = min(end - self._position, PIECE_BYTES - start)
            parts.append(self._piece(number)[start : start + length])
            self._position += length
        return b"".join(parts)

    def _piece(self, number: int) -> bytes:
        if number == len(self._keys):
            return self._tail
        if number != self._latest[0]:
            with self._database.autocommit() as connection:
                piece = pieces.read(connection, self._lease.run_id, self._keys[number])
                if piece is None:
                    _require_held(connection, self._lease)
                    raise ValueError(f"the checkpoint of run {self._lease.run_id} lacks piece {number}")
            self._latest = (number, piece)
            self._tick()
        return self._latest[1]


def save(database: Database, lease: Lease, progress: RunProgress, arrays: Arrays, tick: Tick) -> None:
    """`tick` is called after each piece. If it raises, a whole checkpoint remains: the last one or this."""
    writer = _Writer(database, lease, tick)
    write_arrays(writer, arrays)
    writer.commit(progress)


def load(database: Database, lease: Lease, tick: Tick) -> Checkpoint:
    """An empty one for a run that has none."""
    with database.autocommit() as connection:
        row = connection.execute(_CHECKPOINT, {"run": lease.run_id}).first()
    if row is None or (row.pieces is None and not row.data and not row.steps):
        return Checkpoint(0, 0.0, {})
    keys = [Key(*each) for each in row.pieces or ()]
    arrays = read_arrays(_Reader(database, lease, keys, row.data, tick))
    return Checkpoint(row.steps, row.train_seconds, arrays)
