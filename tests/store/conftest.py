import secrets

import pytest
from sqlalchemy import create_engine

from harness import servers
from redline_db.database import Database
from redline_lab.store_lab import StoreLab


@pytest.fixture(scope="session")
def postgres():
    with servers.postgres() as url:
        yield url


@pytest.fixture
def postgres_url(postgres):
    """Of a new, empty database."""
    name = f"test_{secrets.token_hex(4)}"
    engine = create_engine(f"{postgres}/postgres", isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
    engine.dispose()
    return f"{postgres}/{name}"


@pytest.fixture(params=["sqlite", "postgres"])
def lab(request, lab):
    if request.param == "sqlite":
        yield lab
        return
    database = Database(request.getfixturevalue("postgres_url"))
    database.migrate()
    yield StoreLab(database)
    database.engine.dispose()
