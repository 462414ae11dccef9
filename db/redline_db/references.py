"""The parents, opponents and rewards that runs refer to, kept by content."""

from collections.abc import Iterable, Mapping

from sqlalchemy import Connection, delete, insert, select

from redline.errors import NotFoundError
from redline_db.database import insert_or
from redline_db.models import ContentRow, ReferenceRow, RunRow

PARENT = "parent"
REWARD = "reward"


def find(connection: Connection, run_id: str, name: str) -> bytes | None:
    query = select(ContentRow.data).join(ReferenceRow).filter_by(run_id=run_id, name=name)
    return connection.scalar(query)


def read(connection: Connection, run_id: str, name: str) -> bytes:
    if (data := find(connection, run_id, name)) is None:
        raise NotFoundError(f"'{name}' of run {run_id} was deleted before the store was upgraded")
    return data


def keep(
    connection: Connection, contents: Mapping[str, bytes], by_run: Mapping[str, Mapping[str, str]]
) -> None:
    """`by_run` has the hash of each name, for each run's id."""
    for sha256 in sorted(contents):
        row = insert_or(connection, ContentRow).values(sha256=sha256, data=contents[sha256])
        # The update locks a row that is there already, so that `drop_unused` passes it by.
        connection.execute(row.on_conflict_do_update(index_elements=["sha256"], set_={"sha256": sha256}))
    rows = [
        {"run_id": run_id, "name": name, "sha256": sha256}
        for run_id, hashes in by_run.items()
        for name, sha256 in hashes.items()
    ]
    if rows:
        connection.execute(insert(ReferenceRow), rows)


def of_experiment(connection: Connection, experiment_id: str) -> list[str]:
    query = select(ReferenceRow.sha256).join(RunRow).where(RunRow.experiment_id == experiment_id)
    return list(connection.scalars(query.distinct()))


def drop_unused(connection: Connection, hashes: Iterable[str]) -> None:
    free = select(ContentRow.sha256).where(ContentRow.sha256.in_(hashes)).with_for_update(skip_locked=True)
    # Two statements, so that the second sees every reference made before the first took its locks.
    locked = connection.scalars(free).all()
    used = select(ReferenceRow.name).where(ReferenceRow.sha256 == ContentRow.sha256).exists()
    connection.execute(delete(ContentRow).where(ContentRow.sha256.in_(locked), ~used))
