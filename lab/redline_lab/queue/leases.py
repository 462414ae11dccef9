"""The claim and the fence. A run may be executed more than once, but only one result is recorded."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from sqlalchemy import Connection, bindparam, case, delete, func, insert, select, update

from redline_db.database import Now
from redline_db.models import CheckpointRow, Document, LapRow, ResultRow, RunRow, UserRow
from redline_db.outcome import Outcome
from redline_db.runs import lap_rows

LEASE_SECONDS = 15.0
MAX_LAPSES = 5
_DEFER_SECONDS = 3.0
STRANDED_SECONDS = 120.0
_READY = (RunRow.state == "queued") & (RunRow.due_at.is_(None) | (RunRow.due_at <= Now()))
# Every run needs these, and building a statement takes longer than executing it.
_SERVED = update(UserRow).where(UserRow.name == bindparam("user")).values(served_at=Now())
_FENCE = (
    update(RunRow)
    .where(RunRow.id == bindparam("run"), RunRow.attempt == bindparam("claim"), RunRow.state == "running")
    .returning(RunRow.id)
)
_DROP_CHECKPOINT = delete(CheckpointRow).where(CheckpointRow.run_id == bindparam("run"))
_ADD_RESULT = insert(ResultRow)
_ADD_LAPS = insert(LapRow)


class LeaseLostError(Exception):
    """The run was cancelled, deleted or handed to another worker."""


@dataclass(frozen=True)
class Lease:
    """The right to write to a run, for as long as `attempt` is its latest."""

    run_id: str
    attempt: int
    owner: str
    spec: Document
    tracks: dict[str, str]


@dataclass(frozen=True)
class TrainingProgress:
    """How far training has come."""

    steps: int = 0
    train_seconds: float = 0.0
    progress: float = 0.0


def _running(owner: Any) -> Any:
    return select(func.count()).where(RunRow.state == "running", RunRow.owner == owner).scalar_subquery()


def _queued(of_one: bool) -> Any:
    """All runs that could start, or those of the experiment that is bound at execution."""
    ready = select(RunRow.number).where(_READY)
    return ready.where(RunRow.experiment_id == bindparam("experiment")) if of_one else ready


def _oldest_queued(owner: Any, of_one: bool) -> Any:
    return _queued(of_one).where(RunRow.owner == owner).order_by(RunRow.number).limit(1)


@cache
def _waiting_users(of_one: bool) -> Any:
    """Those with the fewest runs going come first, and then those served longest ago."""
    waiting = _oldest_queued(UserRow.name, of_one).scalar_subquery().is_not(None)
    return select(UserRow.name).where(waiting).order_by(_running(UserRow.name), UserRow.served_at)


@cache
def _claiming(of_one: bool) -> Any:
    oldest = _oldest_queued(bindparam("user"), of_one).with_for_update(skip_locked=True).scalar_subquery()
    return (
        update(RunRow)
        .where(RunRow.number == oldest, RunRow.state == "queued")
        .values(state="running", attempt=RunRow.attempt + 1, lease_expires_at=Now() + LEASE_SECONDS)
        .returning(RunRow.id, RunRow.attempt, RunRow.owner, RunRow.spec, RunRow.tracks)
    )


def claim(connection: Connection, experiment_id: str | None = None) -> Lease | None:
    """Take the oldest queued run of the user whose turn it is, from any experiment or from one."""
    only = {"experiment": experiment_id} if experiment_id else {}
    for owner in connection.scalars(_waiting_users(bool(only)), only).all():
        if row := connection.execute(_claiming(bool(only)), only | {"user": owner}).first():
            connection.execute(_SERVED, {"user": owner})
            return Lease(*row)
    return None


def others_are_owed(connection: Connection, lease: Lease) -> bool:
    """Whether someone with fewer runs going than this run's owner is waiting."""
    owed = _waiting_users(False).where(_running(UserRow.name) < _running(lease.owner))
    return connection.scalar(owed.limit(1)) is not None


def count_queued(connection: Connection, at_most: int, experiment_id: str | None = None) -> int:
    queued = _queued(bool(experiment_id)).limit(at_most)
    return len(connection.execute(queued, {"experiment": experiment_id}).all())


def requeue_expired(connection: Connection) -> list[str]:
    """Take runs back from silent workers. One that keeps killing its workers fails."""
    expired = select(RunRow.number).where(RunRow.state == "running", RunRow.lease_expires_at < Now())
    hopeless = RunRow.lapses + 1 >= MAX_LAPSES
    reason = f"its worker died {MAX_LAPSES} times with no progress between; it may need more memory"
    return list(
        connection.scalars(
            update(RunRow)
            .where(RunRow.number.in_(expired.with_for_update(skip_locked=True)))
            .values(
                state=case((hopeless, "failed"), else_="queued"),
                error=case((hopeless, reason)),
                lapses=RunRow.lapses + 1,
                lease_expires_at=None,
            )
            .returning(RunRow.id)
        )
    )


def _fenced(connection: Connection, lease: Lease, fence: Any = _FENCE, **values: Any) -> None:
    """`values` are plain. SQL expressions go into the `fence`."""
    if connection.scalar(fence, {"run": lease.run_id, "claim": lease.attempt, **values}) is None:
        raise LeaseLostError(f"attempt {lease.attempt} no longer holds run {lease.run_id}")


def renew(connection: Connection, lease: Lease, progress: TrainingProgress) -> None:
    _fenced(connection, lease, _FENCE.values(lease_expires_at=Now() + LEASE_SECONDS), **vars(progress))


def note_checkpoint(connection: Connection, lease: Lease, progress: TrainingProgress) -> None:
    """In the transaction that makes a checkpoint the run's latest."""
    _fenced(connection, lease, lapses=0, stranded_at=None, error=None, **vars(progress))


def release(connection: Connection, lease: Lease) -> None:
    _fenced(connection, lease, state="queued", lease_expires_at=None)


def defer(connection: Connection, lease: Lease, problem: str | None) -> None:
    """Wait for a simulator without holding a worker. A `problem` that lasts fails the run."""
    fence = _FENCE.values(state="queued", stranded_at=None)
    if problem:
        hopeless = RunRow.stranded_at < Now() - STRANDED_SECONDS
        fence = _FENCE.values(
            state=case((hopeless, "failed"), else_="queued"),
            stranded_at=func.coalesce(RunRow.stranded_at, Now()),
        )
    _fenced(connection, lease, fence, lease_expires_at=None, due_at=0, error=problem)
    # The others would find the same, each at the cost of asking.
    waiting = select(RunRow.number).where(RunRow.state == "queued", RunRow.due_at.is_not(None))
    later = update(RunRow).where(RunRow.number.in_(waiting.with_for_update(skip_locked=True)))
    connection.execute(later.values(due_at=Now() + _DEFER_SECONDS))


def fail(connection: Connection, lease: Lease, reason: str) -> None:
    _fenced(connection, lease, state="failed", lease_expires_at=None, error=reason)


def finish(connection: Connection, lease: Lease, progress: TrainingProgress, outcome: Outcome) -> None:
    _fenced(connection, lease, state="succeeded", lease_expires_at=None, error=None, **vars(progress))
    connection.execute(
        _ADD_RESULT,
        {
            "run_id": lease.run_id,
            "policy": outcome.policy,
            "policy_sha256": outcome.policy_sha256,
            "code_version": outcome.code_version,
            "training": outcome.training.model_dump(),
            "matches": [each.model_dump() for each in outcome.matches],
            "history": outcome.history,
        },
    )
    rows = lap_rows(lease.run_id, lease.spec, outcome.laps)
    laps = [row | {"trace": outcome.traces.get(row["position"])} for row in rows]
    if laps:
        connection.execute(_ADD_LAPS, laps)
    connection.execute(_DROP_CHECKPOINT, {"run": lease.run_id})
