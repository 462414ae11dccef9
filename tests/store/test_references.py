"""A run keeps what it refers to, whatever becomes of the names."""

from dataclasses import replace

import pytest
from sqlalchemy import func, select

from harness.command import finish
from harness.inputs import SHAPES, outline_csv
from harness.workers import work_through
from redline.errors import FieldError
from redline.spec.laps import LapRequest
from redline.spec.options import ImportOptions, Ranking
from redline.spec.questions import Question
from redline_db.models import ContentRow, TrackRow
from tests.store.test_sharing import acting
from tests.store.test_store import SMALL

CARDS = {"task": "chefs_hat", "evaluate": {"opponents": ["random"], "matches": 50}}


def own_track(lab, shape, wall=1.5):
    data = outline_csv(SHAPES[shape], wall).encode()
    return lab.import_track(data, ImportOptions(name="own", replace=True)).sha256


def carry_out(lab, experiment):
    list(work_through(lab.database, experiment.id, 1))
    return lab.run(experiment.id).require_success()


def count(lab, table):
    with lab.database.reading() as connection:
        return connection.scalar(select(func.count()).select_from(table))


def test_a_child_trains_on_its_parents_track_after_the_name_is_reused(lab):
    circle = own_track(lab, "circle")
    parent = finish(lab, {"track": "own", "steps": 20_000}).runs[0]
    (before,) = finish(lab, {"parent": parent.id, "steps": 5000}).runs
    eight = own_track(lab, "eight")
    (after,) = finish(lab, {"parent": parent.id, "steps": 5000}).runs
    assert (after.policy_sha256, after.laps[-1].track_sha256) == (before.policy_sha256, circle)

    (timed,) = finish(lab, {"parent": parent.id, "steps": 5000, "evaluate": {"tracks": ["own"]}}).runs
    assert (timed.policy_sha256, timed.laps[0].track_sha256) == (before.policy_sha256, eight)
    (moved,) = finish(lab, {"parent": parent.id, "steps": 5000, "track": "own"}).runs
    assert moved.policy_sha256 != before.policy_sha256


def test_a_deleted_track_still_serves_the_runs_that_drove_it(lab):
    circle = own_track(lab, "circle")
    (run,) = finish(lab, {"track": "own"}).runs
    lab.delete_track("own")
    assert lab.geometry(circle).sha256 == circle
    assert lab.evaluate(run.id, LapRequest(track="own")) == run.laps[-1:]
    assert lab.explain(run.id, Question(track="own", step=5)).why
    assert finish(lab, {"parent": run.id, "steps": 100}).state == "succeeded"


def test_a_parent_can_be_deleted_while_anothers_child_waits(lab):
    parent = finish(lab, SMALL)
    child = acting(lab, "other").submit({"parent": parent.id, "steps": 0})
    lab.cancel(child.id)
    lab.delete(parent.id)
    lab.resume(child.id)
    assert carry_out(lab, child).policy_sha256 == parent.runs[0].policy_sha256
    lab.delete(child.id)
    assert count(lab, ContentRow) == 0


def test_an_opponent_can_be_deleted(lab):
    opponent = finish(lab, CARDS | {"agent": {"kind": "highest"}}).id
    agent = {"hidden": [4], "envs": 8, "rollout": 4, "batch": 16}
    queued = lab.submit(CARDS | {"agent": agent, "steps": 50, "opponents": [opponent]})
    lab.delete(opponent)
    run = carry_out(lab, queued)
    assert {turn.player for turn in lab.match(run.id, 0)} == {"self", opponent}
    assert finish(lab, {"parent": run.id, "steps": 50, "evaluate": CARDS["evaluate"]}).state == "succeeded"


def test_a_reward_is_kept_as_it_was_submitted(lab, tmp_path):
    local, file = replace(lab, local_folder=tmp_path), tmp_path / "own.py"
    file.write_text("def reward(step):\n    return step.progress + -2.0 * step.error * step.error\n")
    queued = local.submit(SMALL | {"reward": {"python": "own.py"}})
    file.unlink()
    run, plain = carry_out(lab, queued), finish(lab, SMALL).runs[0]
    assert run.policy_sha256 == plain.policy_sha256
    children = finish(local, {"steps": 5000, "sweep": {"parent": [run.id, plain.id]}}).runs
    assert children[0].policy_sha256 == children[1].policy_sha256 != run.policy_sha256


def test_a_policy_always_means_the_same(lab, tmp_path):
    (parent,) = finish(lab, {"perception": {"points": 3}, "reward": {"row": 110}, "steps": 20_000}).runs
    child = {"parent": parent.id, "sweep": {"steps": [0, 10]}}
    for section, key, value in (
        ("reward", "row", 10),
        ("agent", "trust_visits", 0),
        ("agent", "ties", "first"),
    ):
        with pytest.raises(FieldError, match=f"{section}.{key}: differs from the parent's"):
            lab.submit(child | {section: {key: value}})
    (tmp_path / "own.py").write_text("def reward(step):\n    return step.speed\n")
    same, _ = finish(replace(lab, local_folder=tmp_path), child | {"reward": {"python": "own.py"}}).runs
    assert (same.policy_sha256, same.laps) == (parent.policy_sha256, parent.laps)


def test_an_evaluation_is_stored_once(lab):
    (run,) = finish(lab, {"evaluate": {"tracks": ["simple"]}}).runs
    for _ in range(2):
        laps = lab.evaluate(run.id, LapRequest(track="montreal"))
    assert lab.run(run.id).laps == run.laps + laps
    lab.evaluate(run.id, LapRequest(track="montreal", laps=2))
    assert [(each.run_id, each.seconds) for each in lab.leaderboard("montreal", Ranking())] == [
        (run.id, laps[0].seconds)
    ]


def test_anothers_evaluation_is_theirs_and_leaves_the_run_alone(lab):
    (run,) = finish(lab, SMALL).runs
    for _ in range(2):
        laps = acting(lab, "other").evaluate(run.id, LapRequest(track="montreal"))
    theirs, _ = lab.experiments()
    assert (theirs.owner, carry_out(lab, theirs).laps, lab.run(run.id)) == ("other", laps, run)


def test_validating_writes_nothing(lab):
    lab.validate({"track": "generated-9"})
    assert count(lab, TrackRow) == 0


def test_the_racer_learns_on_a_narrow_track_and_is_timed_there(lab):
    own_track(lab, "circle", wall=0.6)
    racer = {"car": "racer", "track": "own"}
    assert lab.validate(racer | {"agent": {"kind": "ppo"}}).first_spec["episode"]["wall_margin_m"] == 0.147
    with pytest.raises(FieldError, match=r"wall_margin_m: should be under 0\.42 m"):
        lab.validate(racer | {"episode": {"wall_margin_m": 0.45}})
    lap = finish(lab, racer | {"steps": 3_000_000}).runs[0].laps[-1]
    assert (lap.track, lap.completed) == ("own", True)
