"""The quickest laps, among those that compare."""

from sqlalchemy import Connection, select

from redline.results import Lap, Placing
from redline.spec.chassis import car_name
from redline.spec.options import Ranking
from redline_db.models import Document, ExperimentRow, LapRow, RunRow


def _board(track_sha256: str, car: str, simulator: str) -> str:
    return f"{track_sha256[:20]} {car} {simulator}"


def board_of(lap: Lap, spec: Document) -> str | None:
    counts = lap.completed and lap.lap == 1 and lap.direction == "forward" and not lap.start
    return _board(lap.track_sha256, car_name(spec["car"]), lap.simulator) if counts else None


def _agent_name(agent: Document) -> str:
    return f"{agent['kind']}{' (sees its pose)' * agent.get('sees_pose', False)}"


def best_laps(connection: Connection, track_sha256: str, ranking: Ranking) -> list[Placing]:
    best = (
        select(LapRow.run_id, LapRow.seconds)
        .where(LapRow.board == _board(track_sha256, ranking.car, ranking.simulator))
        .order_by(LapRow.seconds)
        .limit(ranking.limit)
        .subquery()
    )
    rows = connection.execute(
        select(best, RunRow.owner, RunRow.spec, ExperimentRow.name.label("experiment"))
        .join_from(best, RunRow, RunRow.id == best.c.run_id)
        .join(ExperimentRow)
        .order_by(best.c.seconds, RunRow.number)
    ).mappings()
    return [Placing.model_validate({**row, "agent": _agent_name(row["spec"]["agent"])}) for row in rows]
