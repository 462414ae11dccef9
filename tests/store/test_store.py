from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import func, select, text, update

from harness.command import finish
from harness.inputs import SHAPES, outline_csv
from redline.errors import ConflictError, FieldError, NotFoundError, UserError
from redline.spec.options import ImportOptions
from redline_db import pieces
from redline_db.models import Base, RunRow
from redline_lab.queue import checkpoints, leases
from redline_lab.queue.leases import LeaseLostError, RunProgress
from redline_trainer.runner.execution import execute
from redline_trainer.runner.slot import Slot

SMALL = {"steps": 20_000, "evaluate": {"tracks": ["simple"]}}


def write(lab, action, *arguments):
    with lab.database.writing() as connection:
        return action(connection, *arguments)


def claim(lab):
    return write(lab, leases.claim)


def expire(lab):
    with lab.database.writing() as connection:
        connection.execute(update(RunRow).values(lease_expires_at=0))
        leases.requeue_expired(connection)


def test_migrations_build_the_models(lab):
    with lab.database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


def test_a_newer_store_is_refused_with_the_fix(lab):
    write(lab, lambda connection: connection.execute(text("UPDATE alembic_version SET version_num = '9999'")))
    with pytest.raises(UserError, match="upgrade Redline"):
        lab.database.migrate()


def test_a_result_keeps_what_was_learned(lab):
    (run,) = finish(lab, {"evaluate": {"tracks": ["simple"], "laps": 2, "direction": "both"}}).runs
    assert (run.state, run.steps, run.spec["agent"]["discount"]) == ("succeeded", 2_000_000, 0.9)
    assert [(lap.direction, lap.lap) for lap in run.laps] == [
        (way, lap) for way in ("forward", "reverse") for lap in (1, 2)
    ]
    assert run.training.first_lap_step
    assert sum(sum(state.visits) for state in lab.q_table(run.id).states) == run.steps
    history = lab.episodes(run.id)
    assert len(history) <= 1024 < sum(entry.episodes for entry in history) == run.training.episodes


def test_a_budget_in_seconds_ends_training(lab):
    (run,) = finish(lab, {"seconds": 0.2}).runs
    assert run.state == "succeeded"
    assert 0 < run.steps < run.spec["steps"]


def test_an_episode_cut_by_the_budget_is_left_out(lab):
    straight_on = {"actions": [[0.1, 0]], "episode": {"max_steps": 10, "start_offset_m": 0}}
    (run,) = finish(lab, SMALL | straight_on | {"steps": 35}).runs
    assert [entry.mean_steps for entry in lab.episodes(run.id)] == [10, 10, 10]


def test_each_run_is_claimed_once(lab):
    lab.submit({"sweep": {"seed": list(range(20))}})
    with ThreadPoolExecutor(8) as pool:
        claimed = [lease.run_id for lease in pool.map(lambda _: claim(lab), range(80)) if lease]
    assert len(claimed) == len(set(claimed)) == 20


def test_a_stale_worker_is_fenced_off(lab):
    experiment = lab.submit(SMALL)
    stale = claim(lab)
    expire(lab)
    fresh = claim(lab)
    with pytest.raises(LeaseLostError):
        checkpoints.save(lab.database, stale, RunProgress(), {}, lambda: None)
    execute(lab.database, stale, Slot())
    assert lab.run(experiment.id).state == "running"
    execute(lab.database, fresh, Slot())
    assert len(lab.run(experiment.id).laps) == 1


def test_cancelling_stops_a_claimed_run_and_spares_a_finished_one(lab):
    experiment = lab.submit(SMALL | {"sweep": {"seed": [0, 1]}})
    execute(lab.database, claim(lab), Slot())
    lease = claim(lab)
    lab.cancel(experiment.id)
    execute(lab.database, lease, Slot())
    assert [run.state for run in lab.experiment(experiment.id).runs] == ["succeeded", "cancelled"]
    with pytest.raises(ConflictError, match="it is cancelled"):
        lab.q_table(lease.run_id)


def test_a_run_that_raises_fails_with_its_reason(lab):
    experiment = lab.submit(SMALL)
    lease = claim(lab)
    write(lab, pieces.add_first_checkpoint, lease.run_id, b"damaged")
    execute(lab.database, lease, Slot())
    run = lab.run(experiment.id)
    assert run.state == "failed"
    assert "Error" in run.error


def test_deleting_leaves_nothing_behind(lab):
    experiment = finish(lab, SMALL)
    lab.delete(experiment.id)
    with pytest.raises(NotFoundError):
        lab.run(experiment.runs[0].id)
    with lab.database.reading() as connection:
        for name in ("runs", "results", "laps", "checkpoints"):
            assert connection.scalar(select(func.count()).select_from(Base.metadata.tables[name])) == 0


def test_an_unknown_track_stores_nothing(lab):
    with pytest.raises(FieldError, match="did you mean 'montreal'"):
        lab.submit({"sweep": {"track": ["simple", "montrael"]}})
    assert lab.experiments() == []


def test_a_run_keeps_the_track_that_it_was_given(lab):
    first = lab.import_track(outline_csv(SHAPES["circle"]).encode(), ImportOptions(name="own"))
    experiment = lab.submit({"agent": {"kind": "pid"}, "evaluate": {"tracks": ["own"]}})
    other = outline_csv(SHAPES["eight"]).encode()
    with pytest.raises(ConflictError):
        lab.import_track(other, ImportOptions(name="own"))
    lab.import_track(other, ImportOptions(name="own", replace=True))
    execute(lab.database, claim(lab), Slot())
    assert lab.run(experiment.id).laps[0].track_sha256 == first.sha256 != lab.track("own").sha256


def test_a_run_is_evaluated_again_after_its_track_is_deleted(lab):
    lab.import_track(outline_csv(SHAPES["circle"]).encode(), ImportOptions(name="own"))
    parent = finish(lab, SMALL | {"track": "own"}).runs[0]
    lab.delete_track("own")
    assert finish(lab, SMALL | {"parent": parent.id, "steps": 0}).runs[0].laps == parent.laps
    with pytest.raises(FieldError, match="unknown track 'own'"):
        lab.submit({"track": "own"})
