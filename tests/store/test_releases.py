"""Stores that released versions wrote. These files never change."""

import gzip
from pathlib import Path

import pytest

from redline.spec.options import LapRequest, Ranking
from redline_db.database import Database
from redline_db.lab import StoreLab
from redline_trainer.embedded import work_through


@pytest.mark.parametrize(
    "file", sorted(Path(__file__).with_name("releases").iterdir()), ids=lambda file: file.name
)
def test_a_released_store_opens_whole_and_resumes(tmp_path, file):
    (tmp_path / "redline.sqlite").write_bytes(gzip.decompress(file.read_bytes()))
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
