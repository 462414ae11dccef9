"""Accepting experiments, reading them back, and changing their course."""

import secrets
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, Row, delete, func, insert, select, update

from redline.errors import FieldError, NotFoundError
from redline.results import UNFINISHED, Experiment, ExperimentSummary, Progress, State, overall_state
from redline.spec.experiment import Plan
from redline_db import runs, tracks
from redline_db.database import Now
from redline_db.models import ExperimentRow, RunRow


def _pin_tracks(connection: Connection, plan: Plan) -> dict[str, str]:
    hashes: dict[str, str] = {}
    for spec in plan.runs:
        for name in spec.track_names - hashes.keys():
            try:
                hashes[name] = tracks.pin(connection, name)
            except NotFoundError as error:
                raise FieldError("track" if name == spec.track else "evaluate.tracks", str(error)) from None
    return hashes


def submit(connection: Connection, plan: Plan) -> str:
    hashes = _pin_tracks(connection, plan)
    experiment_id = secrets.token_hex(5)
    connection.execute(
        insert(ExperimentRow).values(id=experiment_id, name=plan.name, swept=plan.swept, created_at=Now())
    )
    rows = [
        {
            "id": f"{experiment_id}-{position}",
            "experiment_id": experiment_id,
            "spec": spec.model_dump(mode="json"),
            "tracks": {name: hashes[name] for name in sorted(spec.track_names)},
            "state": "queued",
        }
        for position, spec in enumerate(plan.runs)
    ]
    connection.execute(insert(RunRow), rows)
    return experiment_id


def _row(connection: Connection, experiment_id: str) -> Row[Any]:
    row = connection.execute(select(ExperimentRow).where(ExperimentRow.id == experiment_id)).first()
    if row is None:
        raise NotFoundError(f"no experiment has the id '{experiment_id}'")
    return row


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
    return Experiment(**dict(heading), runs=runs.where(connection, RunRow.experiment_id == experiment_id))


def newest(connection: Connection, limit: int) -> list[ExperimentSummary]:
    rows = connection.execute(select(ExperimentRow).order_by(ExperimentRow.number.desc()).limit(limit)).all()
    return _summaries(connection, rows)


def progress(connection: Connection, experiment_id: str) -> Progress:
    heading = summary(connection, experiment_id)
    under_way = connection.scalar(
        select(func.sum(RunRow.progress)).where(
            RunRow.experiment_id == experiment_id, RunRow.state == "running"
        )
    )
    ended = sum(count for state, count in heading.counts.items() if state not in UNFINISHED)
    return Progress(state=heading.state, counts=heading.counts, done=ended + (under_way or 0.0))


def _move(connection: Connection, experiment_id: str, before: Sequence[State], after: State) -> None:
    _row(connection, experiment_id)
    connection.execute(
        update(RunRow)
        .where(RunRow.experiment_id == experiment_id, RunRow.state.in_(before))
        .values(state=after, lease_expires_at=None, error=None)
    )


def cancel(connection: Connection, experiment_id: str) -> None:
    """A worker on one of its runs meets the fence at its next write, and stops."""
    _move(connection, experiment_id, UNFINISHED, "cancelled")


def requeue(connection: Connection, experiment_id: str, states: Sequence[State]) -> None:
    """The runs carry on from their checkpoints."""
    _move(connection, experiment_id, states, "queued")


def remove(connection: Connection, experiment_id: str) -> None:
    _row(connection, experiment_id)
    connection.execute(delete(ExperimentRow).where(ExperimentRow.id == experiment_id))
