"""Connections, transactions and the database's clock."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, Self

from pydantic_core import from_json
from sqlalchemy import URL, Connection, Double, Engine, create_engine, event, func, make_url, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import DatabaseError, OperationalError
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from redline.errors import UnavailableError, UserError
from redline_db.models import Base
from redline_db.schema import is_current, upgrade

_BUSY_SECONDS = 60
_MIGRATION_LOCK = 1
# A Postgres process keeps the memory of its largest row and of every plan that it has made.
_RECYCLE_SECONDS = 120
# A connection past `pool_size` is closed after each use, so the pool keeps one for each of the API's threads.
_ENGINE: dict[str, Any] = {
    "pool_size": 40,
    "max_overflow": -1,
    "pool_use_lifo": True,
    "json_deserializer": from_json,
}
_POSTGRES = {
    # A cut network must raise an error, not hang.
    "connect_timeout": 5,
    "tcp_user_timeout": 10_000,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    # A worker frozen inside a transaction must not keep its run's row locked.
    # The connections that a burst leaves in the pool are closed, to give their memory back.
    "options": "-c idle_in_transaction_session_timeout=10s -c idle_session_timeout=30s -c jit=off",
}


class Now(FunctionElement[float]):
    """Seconds since 1970 on the database's clock, the one clock that all hosts share."""

    type = Double()
    inherit_cache = True


@compiles(Now, "sqlite")
def _sqlite_now(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400.0)"


@compiles(Now, "postgresql")
def _postgres_now(*_: Any, **__: Any) -> str:
    return "CAST(EXTRACT(EPOCH FROM statement_timestamp()) AS DOUBLE PRECISION)"


def _configure_sqlite(connection: Any, _: Any) -> None:
    # The driver would otherwise begin transactions late, and never for a read.
    connection.isolation_level = None
    connection.execute("PRAGMA foreign_keys = ON")


class Database:
    """A SQLite or Postgres store, which hands out transactions."""

    def __init__(self, url: str | URL) -> None:
        self.is_sqlite = make_url(url).get_backend_name() == "sqlite"
        if self.is_sqlite:
            self.engine = create_engine(url, connect_args={"timeout": _BUSY_SECONDS}, **_ENGINE)
            event.listen(self.engine, "connect", _configure_sqlite)
            self._snapshots = self.engine
            self._autocommit = self.engine
        else:
            self.engine = create_engine(
                url, connect_args=_POSTGRES, pool_pre_ping=True, pool_recycle=_RECYCLE_SECONDS, **_ENGINE
            )
            self._snapshots = self.engine.execution_options(isolation_level="REPEATABLE READ")
            self._autocommit = self.engine.execution_options(isolation_level="AUTOCOMMIT")
        # SQLite's own wait for its one writer is a sleep, which outlasts most transactions.
        self._turn = threading.Lock() if self.is_sqlite else nullcontext()

    @classmethod
    def embedded(cls, home: Path) -> Self:
        try:
            home.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            advice = "set REDLINE_HOME to a folder that you can write in"
            raise UserError(f"cannot keep the store in {home}: {error.strerror}; {advice}") from None
        database = cls(URL.create("sqlite", database=str(home / "redline.sqlite")))
        database.migrate()
        return database

    def migrate(self) -> None:
        if self.is_sqlite:
            # A write-ahead log would be a second file, and needs shared memory that NFS does not have.
            # The change is refused while another command has the store open; the next one makes it.
            with suppress(DatabaseError), self.engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = DELETE")
        with self.reading() as connection:
            current = is_current(connection)
        if not current:
            with self.writing() as connection:
                if not self.is_sqlite:
                    connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
                upgrade(connection)

    def reading(self) -> AbstractContextManager[Connection]:
        """A transaction that sees one moment's state."""
        return self._transaction(self._snapshots, "BEGIN")

    def autocommit(self) -> AbstractContextManager[Connection]:
        """For one query, which needs no transaction around it."""
        return self._transaction(self._autocommit, None)

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        # SQLite waits for the write lock only if it is asked for before the first read.
        with self._turn, self._transaction(self.engine, "BEGIN IMMEDIATE") as connection:
            yield connection

    @contextmanager
    def _transaction(self, engine: Engine, sqlite_begin: str | None) -> Iterator[Connection]:
        try:
            with engine.begin() as connection:
                if sqlite_begin and self.is_sqlite:
                    connection.exec_driver_sql(sqlite_begin)
                yield connection
        except DatabaseError as error:
            # The other subclasses are faults in our statements, not in the store.
            if type(error) not in (DatabaseError, OperationalError) and not error.connection_invalidated:
                raise
            raise UnavailableError(
                f"cannot use the store {self.engine.url.database}: {error.orig}"
            ) from error


def insert_or(connection: Connection, table: type[Base]) -> sqlite.Insert | postgresql.Insert:
    """An insert that takes an `on_conflict_...` clause."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)
