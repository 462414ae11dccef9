"""Which workers and other services are alive."""

from collections import defaultdict

from sqlalchemy import Connection, delete, select

from redline_db.database import Now, insert_or
from redline_db.models import PresenceRow

EVERY_SECONDS = 2.0
_ALIVE_SECONDS = 8.0


def announce(connection: Connection, kind: str, name: str) -> None:
    row = insert_or(connection, PresenceRow).values(kind=kind, name=name, seen_at=Now())
    connection.execute(row.on_conflict_do_update(index_elements=["kind", "name"], set_={"seen_at": Now()}))


def announce_all(connection: Connection, services: dict[str, list[str]]) -> None:
    for kind, names in services.items():
        for name in names:
            announce(connection, kind, name)


def withdraw(connection: Connection, kind: str, names: list[str]) -> None:
    connection.execute(delete(PresenceRow).where(PresenceRow.kind == kind, PresenceRow.name.in_(names)))


def forget_silent(connection: Connection) -> None:
    connection.execute(delete(PresenceRow).where(PresenceRow.seen_at < Now() - _ALIVE_SECONDS))


def alive(connection: Connection) -> dict[str, list[str]]:
    names = defaultdict(list)
    recent = select(PresenceRow.kind, PresenceRow.name).where(PresenceRow.seen_at >= Now() - _ALIVE_SECONDS)
    for kind, name in connection.execute(recent.order_by(PresenceRow.name)):
        names[kind].append(name)
    return dict(names)
