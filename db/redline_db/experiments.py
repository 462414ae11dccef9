"""Accepting experiments, reading them back, and changing their course."""

import hashlib
import secrets
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from pydantic_core import to_json
from sqlalchemy import ColumnElement, Connection, Row, delete, func, insert, select, update

from redline.driving.tracks.track import Track
from redline.errors import ConflictError, NotFoundError
from redline.formats.arrays import pack
from redline.results import UNFINISHED, Experiment, ExperimentSummary, Progress, State, User, overall_state
from redline.spec.options import Listing
from redline_db import pieces, references, runs, tracks, turns, users
from redline_db.database import Now
from redline_db.models import Document, ExperimentRow, RunRow
from redline_db.outcome import Outcome


@dataclass(frozen=True)
class NewRun:
    """A run to store. `tracks` and `references` give the hash behind each name in its spec."""

    spec: Document
    parent: str | None
    starts_in_gazebo: bool
    tracks: dict[str, str]
    references: dict[str, str]


@dataclass(frozen=True)
class NewExperiment:
    """An experiment to store. `tracks` and `contents` hold what its runs refer to, by hash."""

    name: str
    swept: list[str]
    runs: list[NewRun]
    tracks: dict[str, Track]
    contents: dict[str, bytes]


def sent_before(connection: Connection, user: User, key: str | None) -> Row[Any] | None:
    same_key = select(ExperimentRow).filter_by(owner=user.name, idempotency_key=key)
    return connection.execute(same_key).first() if key else None


def submit(connection: Connection, new: NewExperiment, user: User, key: str | None) -> str:
    """A key that the user has sent before gives the experiment that it made then."""
    users.lock(connection, user)
    specs = [run.spec for run in new.runs]
    digest = hashlib.sha256(to_json([new.name, specs])).hexdigest()
    if earlier := sent_before(connection, user, key):
        if earlier.body_sha256 != digest:
            raise ConflictError(f"that idempotency key was used for a different experiment, {earlier.id}")
        return str(earlier.id)
    for sha256 in sorted(new.tracks):
        tracks.keep_geometry(connection, new.tracks[sha256])
    # A letter first, so that neither YAML nor a spreadsheet takes it for a number.
    experiment_id = secrets.choice("abcdef") + secrets.token_hex(5)[1:]
    connection.execute(
        insert(ExperimentRow).values(
            id=experiment_id,
            name=new.name,
            owner=user.name,
            idempotency_key=key or None,
            body_sha256=digest,
            swept=new.swept,
            created_at=Now(),
        )
    )
    rows = [
        {
            "id": f"{experiment_id}-{position}",
            "experiment_id": experiment_id,
            "owner": user.name,
            "parent": run.parent,
            "due_at": 0.0 if run.starts_in_gazebo else None,
            "spec": run.spec,
            "tracks": run.tracks,
            "state": "queued",
        }
        for position, run in enumerate(new.runs)
    ]
    connection.execute(insert(RunRow), rows)
    by_run = {f"{experiment_id}-{position}": run.references for position, run in enumerate(new.runs)}
    references.keep(connection, new.contents, by_run)
    return experiment_id


def _row(connection: Connection, experiment_id: str, *, lock: bool = False) -> Row[Any]:
    query = select(ExperimentRow).where(ExperimentRow.id == experiment_id)
    row = connection.execute(query.with_for_update() if lock else query).first()
    if row is None:
        whole = connection.scalar(select(RunRow.experiment_id).filter_by(id=experiment_id))
        hint = f"; that is a run of experiment {whole}" if whole else ""
        raise NotFoundError(f"no experiment has the id '{experiment_id}'{hint}")
    return row


def take_charge(connection: Connection, experiment_id: str, user: User) -> str:
    """Lock an experiment for a change that only its owner or an admin may make. Returns the owner."""
    owner: str = _row(connection, experiment_id, lock=True).owner
    users.require_owner(user, owner, f"experiment {experiment_id}")
    return owner


def _summaries(connection: Connection, rows: Sequence[Row[Any]]) -> list[ExperimentSummary]:
    counts: dict[str, dict[State, int]] = defaultdict(dict)
    for experiment_id, state, count in connection.execute(
        select(RunRow.experiment_id, RunRow.state, func.count())
        .where(RunRow.experiment_id.in_([row.id for row in rows]))
        .group_by(RunRow.experiment_id, RunRow.state)
    ):
        counts[experiment_id][state] = count
    return [
        ExperimentSummary(
            id=row.id,
            name=row.name,
            owner=row.owner,
            state=overall_state(counts[row.id]),
            created_at=datetime.fromtimestamp(round(row.created_at), UTC),
            counts=counts[row.id],
            swept=row.swept,
        )
        for row in rows
    ]


def summary(connection: Connection, experiment_id: str) -> ExperimentSummary:
    return _summaries(connection, [_row(connection, experiment_id)])[0]


def read(connection: Connection, experiment_id: str) -> Experiment:
    heading = summary(connection, experiment_id)
    return Experiment(**dict(heading), runs=runs.of_experiment(connection, experiment_id))


def _in_state(state: State) -> ColumnElement[bool]:
    """`overall_state`, as a condition."""

    def has(*states: State) -> ColumnElement[bool]:
        runs = select(RunRow.number).where(RunRow.experiment_id == ExperimentRow.id, RunRow.state.in_(states))
        return runs.exists()

    begun = has("running", "succeeded", "failed", "cancelled")
    return {
        "queued": has("queued") & ~begun,
        "running": has(*UNFINISHED) & begun,
        "failed": has("failed") & ~has(*UNFINISHED),
        "cancelled": has("cancelled") & ~has(*UNFINISHED, "failed"),
        "succeeded": ~has(*UNFINISHED, "failed", "cancelled"),
    }[state]


def newest(connection: Connection, listing: Listing) -> list[ExperimentSummary]:
    query = select(ExperimentRow).order_by(ExperimentRow.number.desc()).limit(listing.limit)
    if listing.state:
        query = query.where(_in_state(listing.state))
    if listing.owner:
        query = query.where(ExperimentRow.owner == listing.owner)
    if listing.name:
        query = query.where(ExperimentRow.name.icontains(listing.name, autoescape=True))
    if listing.before:
        query = query.where(ExperimentRow.number < _row(connection, listing.before).number)
    rows = connection.execute(query).all()
    return _summaries(connection, rows)


def progress(connection: Connection, experiment_id: str) -> Progress:
    heading = summary(connection, experiment_id)
    under_way = connection.scalar(
        select(func.sum(RunRow.progress)).where(
            RunRow.experiment_id == experiment_id, RunRow.state.in_(UNFINISHED)
        )
    )
    ended = sum(count for state, count in heading.counts.items() if state not in UNFINISHED)
    waits = "queued" in heading.counts and "running" not in heading.counts
    return Progress(
        state=heading.state,
        counts=heading.counts,
        done=ended + (under_way or 0.0),
        waiting=turns.waiting(connection).get(experiment_id) if waits else None,
    )


def _move(connection: Connection, experiment_id: str, before: Sequence[State], after: State) -> None:
    connection.execute(
        update(RunRow)
        .where(RunRow.experiment_id == experiment_id, RunRow.state.in_(before))
        .values(state=after, lease_expires_at=None, lapses=0, stranded_at=None, error=None)
    )


def cancel(connection: Connection, experiment_id: str) -> None:
    """A worker on one of its runs meets the fence at its next write, and stops."""
    _move(connection, experiment_id, UNFINISHED, "cancelled")


def requeue(connection: Connection, experiment_id: str, states: Sequence[State]) -> None:
    """The runs carry on from their checkpoints."""
    _move(connection, experiment_id, states, "queued")


def remove(connection: Connection, experiment_id: str) -> None:
    contents = references.of_experiment(connection, experiment_id)
    connection.execute(delete(ExperimentRow).where(ExperimentRow.id == experiment_id))
    references.drop_unused(connection, contents)


def begin_trained(connection: Connection, experiment_id: str, outcome: Outcome) -> None:
    """Give an experiment's one run its policy, so that a worker only times it."""
    pieces.add_first_checkpoint(connection, f"{experiment_id}-0", pack(outcome.as_checkpoint()))
