"""Reading runs and their results."""

from collections import defaultdict

from sqlalchemy import Connection, Executable, bindparam, func, insert, select
from sqlalchemy.orm import InstrumentedAttribute

from redline.driving.tracks.track import Track
from redline.errors import ConflictError, NotFoundError
from redline.formats.arrays import Array, Arrays, unpack
from redline.results import Episodes, Lap, Run, State
from redline.spec.laps import LapRequest
from redline_db import tracks
from redline_db.leaderboard import board_of
from redline_db.models import Document, LapRow, ResultRow, RunRow

_RUNS = (
    select(RunRow.id, RunRow.experiment_id, RunRow.state, RunRow.spec, RunRow.steps, RunRow.train_seconds)
    .add_columns(RunRow.error, ResultRow.policy_sha256, ResultRow.code_version)
    .add_columns(ResultRow.training, ResultRow.matches)
    .outerjoin(ResultRow)
    .order_by(RunRow.number)
)
_LAPS = select(LapRow.run_id, LapRow.record).join(RunRow).order_by(LapRow.position)
_BY_ID = (_RUNS.where(RunRow.id == bindparam("id")), _LAPS.where(RunRow.id == bindparam("id")))
_BY_EXPERIMENT = (
    _RUNS.where(RunRow.experiment_id == bindparam("id")),
    _LAPS.where(RunRow.experiment_id == bindparam("id")),
)


def _load(connection: Connection, queries: tuple[Executable, Executable], identifier: str) -> list[Run]:
    runs_query, laps_query = queries
    runs = connection.execute(runs_query, {"id": identifier})
    records = connection.execute(laps_query, {"id": identifier})
    laps: dict[str, list[Document]] = defaultdict(list)
    for run_id, record in records.all():
        laps[run_id].append(record)
    names = list(runs.keys())
    rows = (dict(zip(names, row, strict=True)) for row in runs.all())
    return [
        Run.model_validate(row | {"laps": laps[row["id"]], "matches": row["matches"] or []}) for row in rows
    ]


def of_experiment(connection: Connection, experiment_id: str) -> list[Run]:
    return _load(connection, _BY_EXPERIMENT, experiment_id)


def read(connection: Connection, run_id: str) -> Run:
    """An experiment with one run may stand for it."""
    if "-" not in run_id and connection.scalar(select(RunRow.id).filter_by(id=f"{run_id}-1")):
        raise NotFoundError(f"'{run_id}' is an experiment with several runs; name one, such as {run_id}-0")
    full_id = run_id if "-" in run_id else f"{run_id}-0"
    found = _load(connection, _BY_ID, full_id)
    if not found:
        raise NotFoundError(f"no run has the id '{run_id}'; an experiment's results list its runs' ids")
    return found[0]


def count_by_state(connection: Connection) -> dict[State, int]:
    return dict(connection.execute(select(RunRow.state, func.count()).group_by(RunRow.state)).all())


def _result_arrays(connection: Connection, run: Run, column: InstrumentedAttribute[bytes]) -> Arrays:
    run.require_success()
    data = connection.execute(select(column).where(ResultRow.run_id == run.id)).scalar_one()
    return unpack(data)


def track_hashes(connection: Connection, run_id: str) -> dict[str, str]:
    return connection.execute(select(RunRow.tracks).filter_by(id=run_id)).scalar() or {}


def track_named(connection: Connection, run_id: str, name: str) -> Track:
    """The track that has this name now or, if none has, the one that the run knew by it."""
    try:
        return tracks.by_name(connection, name)
    except NotFoundError:
        driven = {lap.track: lap.track_sha256 for lap in read(connection, run_id).laps}
        known = track_hashes(connection, run_id) | driven
        if name not in known:
            raise
        return tracks.by_hash(connection, known[name])


def add_laps(connection: Connection, run_id: str, laps: list[Lap]) -> None:
    """Append a drive to a finished run, unless it is there already."""
    connection.execute(select(RunRow.id).filter_by(id=run_id).with_for_update())
    run = read(connection, run_id)
    if any(run.laps[first : first + len(laps)] == laps for first in range(len(run.laps))):
        return
    rows = lap_rows(run.id, run.spec, laps, len(run.laps))
    if any(
        board_of(lap, run.spec) == rows[0]["board"] and lap.seconds == laps[0].seconds for lap in run.laps
    ):
        rows[0]["board"] = None
    connection.execute(insert(LapRow), rows)


def lap_rows(run_id: str, spec: Document, laps: list[Lap], first_position: int = 0) -> list[Document]:
    return [
        {
            "run_id": run_id,
            "position": position,
            "record": lap.model_dump(),
            "board": board_of(lap, spec),
            "seconds": lap.seconds,
        }
        for position, lap in enumerate(laps, first_position)
    ]


def _drives_alike(parent: Document, child: Document) -> bool:
    """By what a child of 0 steps may change about a drive. It has its own epsilon and schedule."""
    agent = parent["agent"].keys() - {"epsilon", "decay_steps"}
    same_agent = all(child["agent"].get(key) == parent["agent"][key] for key in agent)
    return same_agent and all(child[key] == parent[key] for key in ("sensor_noise", "command_delay", "seed"))


def gazebo_trace(connection: Connection, run: Run, request: LapRequest) -> Array:
    """The run's own drive that matches, or else the newest by a child that only evaluated it."""
    own = (RunRow.id == run.id) | ((RunRow.parent == run.id) & (RunRow.steps == 0))
    drives = (
        select(LapRow.run_id, LapRow.position, LapRow.record, RunRow.spec)
        .join(RunRow)
        .where(own, LapRow.trace.is_not(None))
        .order_by(RunRow.id != run.id, RunRow.number.desc())
    )
    wanted = request.model_dump(include={"direction", "look"})
    wanted["track_sha256"] = track_named(connection, run.id, request.track).sha256
    for run_id, position, record, spec in connection.execute(drives).all():
        alike = _drives_alike(run.spec, spec) and spec["evaluate"]["laps"] >= request.laps
        if alike and record.get("start", 0) == request.start and wanted.items() <= record.items():
            data = connection.scalar(select(LapRow.trace).filter_by(run_id=run_id, position=position))
            return unpack(data or b"")["trace"]
    raise ConflictError(f"run {run.id} has not driven {request.track} in Gazebo; evaluate it there first")


def policy(connection: Connection, run: Run) -> Arrays:
    return _result_arrays(connection, run, ResultRow.policy)


def episodes(connection: Connection, run: Run) -> list[Episodes]:
    entries = []
    first_episode = 1
    end_step = 0
    history = _result_arrays(connection, run, ResultRow.history)["history"]
    for count, steps, reward, failures in history.tolist():
        end_step += steps
        entries.append(
            Episodes(
                first_episode=first_episode,
                episodes=count,
                end_step=end_step,
                mean_steps=steps / count,
                mean_reward=reward / count,
                failures=failures,
            )
        )
        first_episode += count
    return entries
