"""Whose turn it is, and where a waiting experiment stands."""

from typing import Any

from sqlalchemy import Connection, func, select

from redline.results import UNFINISHED, Ahead, Waiting
from redline_db.models import ExperimentRow, RunRow, UserRow

_MOST_SHOWN = 10


def runs_going(owner: Any) -> Any:
    return select(func.count()).where(RunRow.state == "running", RunRow.owner == owner).scalar_subquery()


# Those with the fewest runs going come first, and then those served longest ago.
USERS_IN_TURN = select(UserRow.name).order_by(runs_going(UserRow.name), UserRow.served_at)


def waiting(connection: Connection) -> dict[str, Waiting]:
    """By experiment, for those that have runs queued and none running."""
    groups = connection.execute(
        select(RunRow.experiment_id, RunRow.owner, ExperimentRow.name, RunRow.state, func.count())
        .join(ExperimentRow, ExperimentRow.id == RunRow.experiment_id)
        .where(RunRow.state.in_(UNFINISHED))
        .group_by(RunRow.experiment_id, RunRow.owner, ExperimentRow.name, ExperimentRow.number, RunRow.state)
        .order_by(ExperimentRow.number)
    ).all()
    running: dict[str, Ahead] = {}
    queues: dict[str, list[Ahead]] = {name: [] for name in connection.scalars(USERS_IN_TURN)}
    for experiment_id, owner, name, state, count in groups:
        ahead = Ahead(id=experiment_id, name=name, owner=owner, state=state, runs=count)
        if state == "running":
            running[experiment_id] = ahead
        else:
            queues[owner].append(ahead)
    under_way = list(running.values())
    places: dict[str, Waiting] = {}
    others: list[Ahead] = []
    for queue in queues.values():
        for position, each in enumerate(queue):
            if each.id not in running:
                ahead_of_it = (
                    under_way[:_MOST_SHOWN] + others[:_MOST_SHOWN] + queue[: min(position, _MOST_SHOWN)]
                )
                places[each.id] = Waiting(place=len(others) + position + 1, ahead=ahead_of_it[:_MOST_SHOWN])
        others += queue[:1]
    return places
