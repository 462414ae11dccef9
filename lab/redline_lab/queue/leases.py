"""The claim and the fence. A run may be executed more than once, but only one result is recorded."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from sqlalchemy import Connection, bindparam, case, delete, func, insert, select, update

from redline_db.database import Now
from redline_db.models import CheckpointRow, Document, LapRow, ResultRow, RunRow, UserRow
from redline_db.outcome import Outcome
from redline_db.runs import lap_rows
from redline_db.turns import USERS_IN_TURN, runs_going

LEASE_SECONDS = 15.0
MAX_LAPSES = 5
DIED = f"its worker died {MAX_LAPSES} times with no progress between; it may need more memory"
_DEFER_SECONDS = 1.0
_HAND_OVER_SECONDS = 3.0
STRANDED_SECONDS = 120.0
_NEEDS_SIMULATOR = (RunRow.state == "queued") & RunRow.due_at.is_not(None)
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
class Claim:
    """The right to write to a run, for as long as `attempt` is its latest."""

    run_id: str
    attempt: int


@dataclass(frozen=True)
class Lease(Claim):
    """A claim, with what it takes to execute the run."""

    owner: str
    spec: Document
    tracks: dict[str, str]


@dataclass(frozen=True)
class RunProgress:
    """`progress` is the share done of the whole run, with its laps or matches."""

    steps: int = 0
    train_seconds: float = 0.0
    progress: float = 0.0


def _queued(of_one: bool) -> Any:
    """All runs that could start, or those of the experiment that is bound at execution."""
    ready = select(RunRow.number).where(_READY)
    return ready.where(RunRow.experiment_id == bindparam("experiment")) if of_one else ready


def _oldest_queued(owner: Any, of_one: bool) -> Any:
    return _queued(of_one).where(RunRow.owner == owner).order_by(RunRow.number).limit(1)


@cache
def _waiting_users(of_one: bool) -> Any:
    return USERS_IN_TURN.where(_oldest_queued(UserRow.name, of_one).scalar_subquery().is_not(None))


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


def is_held(connection: Connection, claim: Claim) -> bool:
    held = select(RunRow.id).filter_by(id=claim.run_id, attempt=claim.attempt, state="running")
    return connection.scalar(held) is not None


def _others_need_a_simulator(connection: Connection, owner: str | None) -> bool:
    waiting = select(RunRow.number).where(_NEEDS_SIMULATOR, RunRow.owner != owner)
    return connection.scalar(waiting.limit(1)) is not None


def others_are_owed(connection: Connection, claim: Claim, has_simulator: bool) -> bool:
    """Whether someone is waiting who has fewer runs going than this run's owner, or needs its simulator."""
    owner = connection.scalar(select(RunRow.owner).filter_by(id=claim.run_id))
    if has_simulator and _others_need_a_simulator(connection, owner):
        return True
    owed = _waiting_users(False).where(runs_going(UserRow.name) < runs_going(owner))
    return connection.scalar(owed.limit(1)) is not None


def _set_due(connection: Connection, which: Any, due_at: Any) -> None:
    waiting = select(RunRow.number).where(_NEEDS_SIMULATOR, which).with_for_update(skip_locked=True)
    connection.execute(update(RunRow).where(RunRow.number.in_(waiting)).values(due_at=due_at))


def hand_over_simulator(connection: Connection, lease: Lease) -> None:
    """Have other users' runs ask for a freed simulator before its last holder's do."""
    if _others_need_a_simulator(connection, lease.owner):
        connection.execute(_SERVED, {"user": lease.owner})
        connection.execute(update(RunRow).filter_by(id=lease.run_id).values(due_at=0))
        _set_due(connection, RunRow.owner == lease.owner, Now() + _HAND_OVER_SECONDS)
        _set_due(connection, RunRow.owner != lease.owner, 0)


def count_queued(connection: Connection, at_most: int, experiment_id: str | None = None) -> int:
    queued = _queued(bool(experiment_id)).limit(at_most)
    return len(connection.execute(queued, {"experiment": experiment_id}).all())


def _lapsing(reason: str) -> dict[str, Any]:
    hopeless = RunRow.lapses + 1 >= MAX_LAPSES
    return {
        "state": case((hopeless, "failed"), else_="queued"),
        "error": case((hopeless, reason)),
        "lapses": RunRow.lapses + 1,
        "lease_expires_at": None,
    }


def requeue_expired(connection: Connection) -> list[str]:
    """Take runs back from silent workers. One that keeps killing its workers fails."""
    expired = select(RunRow.number).where(RunRow.state == "running", RunRow.lease_expires_at < Now())
    taken = update(RunRow).where(RunRow.number.in_(expired.with_for_update(skip_locked=True)))
    return list(connection.scalars(taken.values(_lapsing(DIED)).returning(RunRow.id)))


def _fenced(connection: Connection, lease: Claim, fence: Any = _FENCE, **values: Any) -> None:
    """`values` are plain. SQL expressions go into the `fence`."""
    if connection.scalar(fence, {"run": lease.run_id, "claim": lease.attempt, **values}) is None:
        raise LeaseLostError(f"attempt {lease.attempt} no longer holds run {lease.run_id}")


def renew(connection: Connection, lease: Lease, progress: RunProgress) -> None:
    _fenced(connection, lease, _FENCE.values(lease_expires_at=Now() + LEASE_SECONDS), **vars(progress))


def note_checkpoint(connection: Connection, lease: Lease, progress: RunProgress) -> None:
    """In the transaction that makes a checkpoint the run's latest."""
    _fenced(connection, lease, lapses=0, stranded_at=None, error=None, **vars(progress))


def release(connection: Connection, lease: Claim) -> None:
    _fenced(connection, lease, state="queued", lease_expires_at=None)


def lapse(connection: Connection, lease: Claim, reason: str) -> None:
    """Requeue a run whose worker has gone, or fail it with `reason` if that keeps happening."""
    _fenced(connection, lease, _FENCE.values(_lapsing(reason)))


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
    later = Now() + _DEFER_SECONDS
    _set_due(connection, RunRow.due_at < later, later)


def fail(connection: Connection, lease: Claim, reason: str) -> None:
    _fenced(connection, lease, state="failed", lease_expires_at=None, error=reason)


def finish(connection: Connection, lease: Lease, progress: RunProgress, outcome: Outcome) -> None:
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
