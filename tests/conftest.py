import os

import pytest
from hypothesis import settings

from harness.command import Command
from harness.servers import free_port
from redline.runtime.process import configure_process
from redline_db.database import Database
from redline_lab.store_lab import StoreLab
from redline_ros.graph import survey

configure_process()
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

for name in ("REDLINE_SERVER", "REDLINE_TOKEN"):
    os.environ.pop(name, None)
# Never a master that the machine already has.
os.environ["ROS_MASTER_URI"] = f"http://127.0.0.1:{free_port()}"
os.environ["ROS_IP"] = "127.0.0.1"


@pytest.fixture
def lab(tmp_path):
    database = Database.embedded(tmp_path / "home")
    yield StoreLab(database, survey_ros=survey)
    database.engine.dispose()


@pytest.fixture
def redline(tmp_path):
    return Command(tmp_path)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a server or a trained run stay in one process. The slow stack tests go first."""
    for item in items:
        folder = item.path.parent.name
        item.add_marker(pytest.mark.xdist_group(folder if folder in ("api", "stack") else item.path.stem))
    items.sort(key=lambda item: item.path.parent.name != "stack")
