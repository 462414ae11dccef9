"""Saving a run's state, so that any worker can carry it on."""

from collections.abc import Callable
from typing import NamedTuple

from sqlalchemy import bindparam, select

from redline.formats.arrays import Arrays, pack, unpack
from redline_db.database import Database, insert_or
from redline_db.models import CheckpointRow
from redline_lab.queue import leases
from redline_lab.queue.leases import Lease, RunProgress

_CHECKPOINT = select(CheckpointRow).where(CheckpointRow.run_id == bindparam("run"))


class Checkpoint(NamedTuple):
    steps: int
    train_seconds: float
    arrays: Arrays


def save(
    database: Database, lease: Lease, progress: RunProgress, arrays: Arrays, tick: Callable[[], None]
) -> None:
    """`tick` is called as the work goes on."""
    values = {"steps": progress.steps, "train_seconds": progress.train_seconds, "data": pack(arrays)}
    with database.writing() as connection:
        leases.note_checkpoint(connection, lease, progress)
        row = insert_or(connection, CheckpointRow).values(run_id=lease.run_id, **values)
        connection.execute(row.on_conflict_do_update(index_elements=["run_id"], set_=values))


def load(database: Database, lease: Lease, tick: Callable[[], None]) -> Checkpoint:
    """An empty one for a run that has none."""
    with database.autocommit() as connection:
        row = connection.execute(_CHECKPOINT, {"run": lease.run_id}).first()
    return Checkpoint(row.steps, row.train_seconds, unpack(row.data)) if row else Checkpoint(0, 0.0, {})
