"""Who executes an embedded lab's runs."""

from dataclasses import replace
from functools import partial

import pytest

from redline_db.database import Database
from redline_lab.queue import leases
from redline_lab.store_lab import StoreLab
from redline_trainer.runner.embedded import standing_workers, work_through

PID = {"agent": {"kind": "pid"}, "evaluate": {"tracks": []}}


@pytest.fixture
def lab(tmp_path):
    return StoreLab(Database.embedded(tmp_path))


def test_without_a_runner_watching_waits_for_other_workers(lab):
    updates = lab.watch(lab.submit(PID).id)
    assert [next(updates).state, next(updates).state] == ["queued", "queued"]
    with standing_workers(lab.database, 1):
        assert list(updates)[-1].state == "succeeded"


def test_only_a_lab_with_a_runner_takes_back_running_runs(lab):
    experiment = lab.submit(PID)
    with lab.database.writing() as connection:
        leases.claim(connection)
    assert lab.resume(experiment.id).state == "running"
    assert replace(lab, runner=partial(work_through, jobs=1)).resume(experiment.id).state == "queued"
