"""The claim and the fence. A run may be executed more than once, but only one result is recorded."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, delete, insert, select, update

from redline.results import Lap, Training
from redline_db.database import Now, insert_or
from redline_db.models import CheckpointRow, Document, LapRow, ResultRow, RunRow

LEASE_SECONDS = 15.0


class LeaseLostError(Exception):
    """The run was cancelled, deleted or handed to another worker."""


@dataclass(frozen=True)
class Lease:
    run_id: str
    attempt: int
    spec: Document
    tracks: dict[str, str]


@dataclass(frozen=True)
class Effort:
    """How far training has come."""

    steps: int = 0
    train_seconds: float = 0.0
    progress: float = 0.0


@dataclass(frozen=True)
class Outcome:
    policy: bytes
    policy_sha256: str
    code_version: str
    training: Training
    history: bytes
    laps: list[Lap]


def claim(connection: Connection, among: ColumnElement[bool]) -> Lease | None:
    """Take the oldest queued run of those that match."""
    oldest = select(RunRow.number).where(RunRow.state == "queued", among).order_by(RunRow.number).limit(1)
    row = connection.execute(
        update(RunRow)
        .where(RunRow.number == oldest.scalar_subquery(), RunRow.state == "queued")
        .values(state="running", attempt=RunRow.attempt + 1, lease_expires_at=Now() + LEASE_SECONDS)
        .returning(RunRow.id, RunRow.attempt, RunRow.spec, RunRow.tracks)
    ).first()
    return Lease(*row) if row else None


def requeue_expired(connection: Connection) -> None:
    connection.execute(
        update(RunRow)
        .where(RunRow.state == "running", RunRow.lease_expires_at < Now())
        .values(state="queued", lease_expires_at=None)
    )


def _fenced(connection: Connection, lease: Lease, **values: Any) -> None:
    held = connection.scalar(
        update(RunRow)
        .where(RunRow.id == lease.run_id, RunRow.attempt == lease.attempt, RunRow.state == "running")
        .values(**values)
        .returning(RunRow.id)
    )
    if held is None:
        raise LeaseLostError(f"attempt {lease.attempt} no longer holds run {lease.run_id}")


def renew(connection: Connection, lease: Lease, effort: Effort) -> None:
    _fenced(connection, lease, lease_expires_at=Now() + LEASE_SECONDS, **vars(effort))


def save_checkpoint(connection: Connection, lease: Lease, effort: Effort, data: bytes) -> None:
    renew(connection, lease, effort)
    values = {"train_seconds": effort.train_seconds, "data": data}
    row = insert_or(connection, CheckpointRow).values(run_id=lease.run_id, **values)
    connection.execute(row.on_conflict_do_update(index_elements=["run_id"], set_=values))


def load_checkpoint(connection: Connection, lease: Lease) -> tuple[float, bytes] | None:
    """The seconds trained, and the trainer's state then."""
    row = connection.execute(
        select(CheckpointRow.train_seconds, CheckpointRow.data).where(CheckpointRow.run_id == lease.run_id)
    ).first()
    return (row.train_seconds, row.data) if row else None


def release(connection: Connection, lease: Lease) -> None:
    _fenced(connection, lease, state="queued", lease_expires_at=None)


def fail(connection: Connection, lease: Lease, reason: str) -> None:
    _fenced(connection, lease, state="failed", lease_expires_at=None, error=reason)


def finish(connection: Connection, lease: Lease, effort: Effort, outcome: Outcome) -> None:
    _fenced(connection, lease, state="succeeded", lease_expires_at=None, error=None, **vars(effort))
    connection.execute(
        insert(ResultRow),
        {
            "run_id": lease.run_id,
            "policy": outcome.policy,
            "policy_sha256": outcome.policy_sha256,
            "code_version": outcome.code_version,
            "training": outcome.training.model_dump(),
            "history": outcome.history,
        },
    )
    laps = [
        {"run_id": lease.run_id, "position": position, "record": lap.model_dump()}
        for position, lap in enumerate(outcome.laps)
    ]
    if laps:
        connection.execute(insert(LapRow), laps)
    connection.execute(delete(CheckpointRow).where(CheckpointRow.run_id == lease.run_id))
