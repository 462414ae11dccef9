"""Stores that released versions wrote. These files never change.

Each `.sqlite.xz` is an embedded store's file, and each `.postgres.xz` is plain SQL from `pg_dump`. The
`.json.xz` beside it holds what the release read from that store, and the operator's reward files.

An unfinished experiment "X" has a finished "X twin" with the same spec, unless its budget is in seconds.
Two marks tell a run that resumed from one that began again: each checkpoint claims 1,000 s of training, and
in it and in its twin the first episode's reward was raised by 1,000.
"""

import gzip
import io
import json
import lzma
from pathlib import Path

import numpy as np
import psycopg
import pytest

from harness.workers import work_through
from redline.formats.arrays import fingerprint
from redline.spec.laps import LapRequest
from redline.spec.options import Listing, Ranking
from redline.spec.questions import Question
from redline_db.database import Database
from redline_lab.store_lab import StoreLab

RELEASES = Path(__file__).with_name("releases")
STORES = sorted(path.name.removesuffix(".json.xz") for path in RELEASES.glob("*.json.xz"))
CHECKPOINT_SECONDS = 1000
# Another CPU rounds sines and matrix products differently. One lost update moves a weight by about 1e-4.
TOLERANCE = 1e-5


def unpacked(name):
    return lzma.decompress((RELEASES / f"{name}.xz").read_bytes())


@pytest.fixture(params=STORES)
def store(request):
    return request.param


@pytest.fixture
def released(store):
    return json.loads(unpacked(f"{store}.json"))


@pytest.fixture
def lab(store, released, request, tmp_path, monkeypatch):
    for name, source in released["rewards"].items():
        (tmp_path / name).write_text(source)
    monkeypatch.setenv("REDLINE_REWARDS", str(tmp_path))
    if store.endswith(".sqlite"):
        (tmp_path / "redline.sqlite").write_bytes(unpacked(store))
        database = Database.embedded(tmp_path)
    else:
        url = request.getfixturevalue("postgres_url")
        with psycopg.connect(url.replace("+psycopg", "")) as connection:
            connection.execute(unpacked(store))
        database = Database(url)
        database.migrate()
    yield StoreLab(database)
    database.engine.dispose()


def assert_keeps(found, expected, where, tolerance=0):
    """Whatever `expected` says, `found` says too. It may have gained keys."""
    if hasattr(found, "model_dump"):
        found = found.model_dump(mode="json")
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert key in found, f"{where} has lost '{key}'"
            assert_keeps(found[key], value, f"{where}.{key}", tolerance)
    elif isinstance(expected, list):
        assert len(found) == len(expected), where
        for index, value in enumerate(expected):
            assert_keeps(found[index], value, f"{where}[{index}]", tolerance)
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=tolerance, abs=tolerance), where
    else:
        assert found == expected, where


def assert_keeps_episodes(lab, run_id, expected, name, tolerance=0):
    found = lab.episodes(run_id)
    if lab.run(run_id).training.table_states and expected:
        # The release ended a table's history with the episode that the budget cut short, which may go.
        assert len(expected) - len(found) in (0, 1), name
        expected = expected[:-1]
        found = found[: len(expected)]
    assert_keeps(found, expected, f"{name}: episodes", tolerance)


def finished_runs(released):
    for experiment in released["experiments"]:
        for run in experiment["runs"]:
            if run["state"] == "succeeded":
                yield experiment["name"], run


def test_a_store_reads_as_it_did(lab, released):
    experiments = [lab.experiment(each.id) for each in lab.experiments(Listing(limit=100))]
    assert_keeps(experiments, released["experiments"], "experiments")
    assert_keeps([track for track in lab.tracks() if not track.built_in], released["tracks"], "tracks")
    assert_keeps(lab.tokens(), released["tokens"], "tokens")
    for track, placings in released["leaderboards"].items():
        assert_keeps(lab.leaderboard(track, Ranking()), placings, f"leaderboard of {track}")
    for name, run in finished_runs(released):
        assert_keeps_episodes(lab, run["id"], released["episodes"][run["id"]], name)


def test_its_policies_export_unchanged(lab, released):
    for name, run in finished_runs(released):
        with np.load(io.BytesIO(lab.policy_file(run["id"]))) as file:
            arrays = dict(file)
        assert_keeps(json.loads(str(arrays.pop("spec"))), run["spec"], f"{name}: spec")
        assert fingerprint(arrays) == run["policy_sha256"], name
        if "states" in arrays:
            assert [state.values for state in lab.q_table(run["id"]).states] == arrays["values"].tolist()


def test_its_laps_and_matches_play_again(lab, released):
    for name, run in finished_runs(released):
        if run["matches"]:
            assert_keeps(lab.match(run["id"], 0), released["matches"][run["id"]], f"{name}: match")
        drives = {(lap["track"], lap["direction"]) for lap in run["laps"]}
        assert drives or run["matches"], name
        for track, direction in sorted(drives):
            options = {key: run["spec"]["evaluate"][key] for key in ("laps", "attempts")}
            again = lab.evaluate(run["id"], LapRequest(track=track, direction=direction, **options))
            stored = [lap for lap in run["laps"] if (lap["track"], lap["direction"]) == (track, direction)]
            assert_keeps(again, stored, f"{name}: laps of {track}", tolerance=0.01)


@pytest.mark.parametrize("store", [name for name in STORES if "driving" in name])
def test_its_explanations_answer_as_they_did(lab, released):
    assert released["explanations"]
    for run_id, stored in released["explanations"].items():
        answer = lab.explain(run_id, Question(**stored["question"]))
        assert answer.chosen == stored["answer"]["chosen"]
        chances = [option["probability"] for option in stored["answer"]["actions"]]
        assert [option.probability for option in answer.actions] == pytest.approx(chances, abs=1e-3)
        assert_keeps(lab.calibration(run_id), stored["calibration"], "calibration")


def assert_same_result(lab, run, twin, name):
    result = twin.model_dump(mode="json", include={"steps", "training", "matches"})
    if twin.training.table_states:
        assert result["training"].pop("episodes") - run.training.episodes in (0, 1), name
    assert_keeps(run, result, name, TOLERANCE)
    assert_keeps(run.laps, [lap.model_dump() for lap in twin.laps], f"{name}: laps", tolerance=0.01)
    episodes = [entry.model_dump() for entry in lab.episodes(twin.id)]
    assert_keeps_episodes(lab, run.id, episodes, name, tolerance=1e-3)
    arrays = lab.policy(run.id).arrays
    expected = lab.policy(twin.id).arrays
    assert arrays.keys() == expected.keys(), name
    for key, values in expected.items():
        np.testing.assert_allclose(arrays[key], values, rtol=0, atol=TOLERANCE, err_msg=f"{name}: {key}")


def test_its_unfinished_runs_end_as_their_twins_did(lab, released):
    ids = {each["name"]: each["id"] for each in released["experiments"]}
    unfinished = [each["name"] for each in released["experiments"] if each["state"] != "succeeded"]
    assert unfinished
    for name in unfinished:
        before = lab.run(ids[name])
        lab.resume(ids[name])
        list(work_through(lab.database, ids[name], 1))
        run = lab.run(ids[name]).require_success()
        if before.steps:
            assert run.train_seconds >= CHECKPOINT_SECONDS, f"{name} began again"
        if run.spec["seconds"]:
            assert run.steps > before.steps
            assert run.train_seconds >= run.spec["seconds"]
        else:
            assert_same_result(lab, run, lab.run(ids[f"{name} twin"]), name)


def test_the_first_store_opens_whole_and_resumes(tmp_path):
    (tmp_path / "redline.sqlite").write_bytes(gzip.decompress((RELEASES / "0001.sqlite.gz").read_bytes()))
    lab = StoreLab(Database.embedded(tmp_path))
    ids = {each.name: each.id for each in lab.experiments()}
    assert [token.user for token in lab.tokens()] == ["student"]
    for run in (*lab.experiment(ids["drivers"]).runs, lab.run(ids["racer"])):
        (again,) = lab.evaluate(run.id, LapRequest(track="own"))
        assert again.seconds == pytest.approx(run.laps[0].seconds, rel=0.01)
    assert len(lab.leaderboard("own", Ranking())) == 4
    assert lab.match(ids["cards"], 0) and lab.run(ids["cards"]).matches and lab.episodes(ids["cards"])

    assert 0 < lab.run(ids["paused"]).steps < lab.run(ids["whole"]).steps
    assert list(work_through(lab.database, ids["paused"], 1))[-1].state == "succeeded"
    # Not by hash: another machine trained `whole`, and its sines may differ in the last bit.
    resumed, whole = (lab.policy(ids[name]).arrays for name in ("paused", "whole"))
    assert (resumed["visits"] == whole["visits"]).all()
    assert resumed["values"] == pytest.approx(whole["values"], abs=1e-6)
