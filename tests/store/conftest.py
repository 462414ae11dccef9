import secrets

import pytest
from sqlalchemy import create_engine

from redline_db.database import Database
from redline_db.lab import StoreLab
from tests import servers


@pytest.fixture(scope="session")
def postgres():
    with servers.postgres() as url:
        yield url


@pytest.fixture(params=["sqlite", "postgres"])
def lab(request, lab):
    if request.param == "sqlite":
        yield lab
        return
    url, name = request.getfixturevalue("postgres"), f"test_{secrets.token_hex(4)}"
    with create_engine(f"{url}/postgres", isolation_level="AUTOCOMMIT").connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
    database = Database(f"{url}/{name}")
    database.migrate()
    yield StoreLab(database)
    database.engine.dispose()
