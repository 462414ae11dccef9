import os

import pytest
from hypothesis import settings

from redline_db.database import Database
from redline_db.lab import StoreLab
from tests.support import Command

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

for name in ("REDLINE_SERVER", "REDLINE_TOKEN"):
    os.environ.pop(name, None)


@pytest.fixture
def lab(tmp_path):
    database = Database.embedded(tmp_path / "home")
    yield StoreLab(database)
    database.engine.dispose()


@pytest.fixture
def redline(tmp_path):
    return Command(tmp_path)
