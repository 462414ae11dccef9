from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import combinations_with_replacement
from typing import get_args

import pytest
from sqlalchemy import select, update

from harness.command import finish
from harness.inputs import SHAPES, outline_csv
from redline.errors import ConflictError, FieldError, ForbiddenError, QuotaError
from redline.results import State, User
from redline.spec.options import ImportOptions, Listing, Ranking, TokenRequest
from redline_db import tokens
from redline_db.models import RunRow, TokenRow
from redline_lab.queue import leases
from redline_trainer.runner import execution, heartbeat
from redline_trainer.runner.slot import Slot
from tests.store.test_store import SMALL, claim, expire, write


def acting(lab, name, **changes):
    return replace(lab, user=User(name=name, admin=False), **changes)


def seeds(count):
    return SMALL | {"sweep": {"seed": list(range(count))}}


def test_users_take_turns(lab):
    acting(lab, "many").submit(seeds(50))
    assert claim(lab).owner == "many"
    acting(lab, "few").submit(seeds(2))
    assert [claim(lab).owner for _ in range(5)] == ["few", "many", "few", "many", "many"]


def test_a_long_run_makes_way_for_another_user(lab, monkeypatch):
    monkeypatch.setattr(heartbeat, "TURN_SECONDS", 0)
    long = acting(lab, "long").submit({"steps": 10**11})
    lease = claim(lab)
    acting(lab, "short").submit(SMALL)
    execution.execute(lab.database, lease, Slot())
    run = lab.run(long.id)
    assert (run.state, run.steps > 0, claim(lab).owner) == ("queued", True, "short")


def test_only_the_owner_or_an_admin_changes_things(lab):
    owner, other = acting(lab, "owner"), acting(lab, "other")
    experiment = owner.submit(SMALL)
    owner.import_track(outline_csv(SHAPES["circle"]).encode(), ImportOptions(name="own"))
    assert other.experiment(experiment.id).owner == "owner"
    for change in (other.cancel, other.resume, other.retry, other.delete):
        with pytest.raises(ForbiddenError):
            change(experiment.id)
    with pytest.raises(ForbiddenError):
        other.import_track(outline_csv(SHAPES["eight"]).encode(), ImportOptions(name="own", replace=True))
    assert owner.cancel(experiment.id).state == "cancelled"
    lab.delete(experiment.id)
    lab.delete_track("own")


def test_a_quota_refuses_the_whole_experiment(lab):
    user = acting(lab, "user", quota=5)
    user.submit(seeds(3))
    with pytest.raises(QuotaError, match="6 unfinished runs"):
        user.submit(seeds(3))
    assert len(lab.experiments()) == 1


def test_one_key_makes_one_experiment(lab):
    with ThreadPoolExecutor(6) as pool:
        assert len(set(pool.map(lambda _: lab.submit(SMALL, "key").id, range(6)))) == 1
    with pytest.raises(ConflictError):
        lab.submit(seeds(2), "key")
    acting(lab, "other").submit(seeds(2), "key")


def test_tokens_are_hashed_and_revocable(lab):
    token = lab.create_token(TokenRequest(user="user"))
    assert write(lab, tokens.holder, token.secret) == User(name="user", admin=False)
    assert token.secret not in write(lab, lambda connection: str(connection.execute(select(TokenRow)).all()))
    with pytest.raises(ForbiddenError):
        acting(lab, "user").create_token(TokenRequest(user="user", admin=True))
    acting(lab, "user").revoke_token(token.id)
    assert write(lab, tokens.holder, token.secret) is None


def test_a_run_that_keeps_killing_its_worker_fails_and_can_be_retried(lab):
    experiment = lab.submit(seeds(2))
    for _ in range(leases.MAX_LAPSES):
        claim(lab)
        expire(lab)
    lab.cancel(experiment.id)
    assert "worker died" in lab.run(f"{experiment.id}-0").error
    assert lab.retry(experiment.id).counts == {"queued": 1, "cancelled": 1}


def test_filters_and_pages(lab):
    for states in combinations_with_replacement(get_args(State), 2):
        experiment = lab.submit(seeds(2) | {"name": "-".join(states)})
        with lab.database.writing() as connection:
            for run, state in zip(experiment.runs, states, strict=True):
                connection.execute(update(RunRow).filter_by(id=run.id).values(state=state))
    everything = lab.experiments()
    for state in get_args(State):
        assert lab.experiments(Listing(state=state)) == [each for each in everything if each.state == state]
    assert lab.experiments(Listing(before=everything[3].id, limit=2)) == everything[4:6]
    assert len(lab.experiments(Listing(name="FAILED"))) == 5
    assert lab.experiments(Listing(name="%")) == lab.experiments(Listing(owner="nobody")) == []


def test_the_leaderboard_ranks_forward_laps(lab):
    body = {"agent": {"kind": "pid"}, "evaluate": {"direction": "both"}, "sweep": {"agent.speed": [2, 4, 3]}}
    runs = finish(lab, body).runs
    assert [each.run_id for each in lab.leaderboard("simple", Ranking())] == [runs[i].id for i in (1, 2, 0)]


def test_a_child_learns_on_from_its_parent(lab):
    parent = finish(lab, SMALL | {"actions": "medium"})
    with pytest.raises(FieldError, match="actions: differs"):
        lab.submit({"parent": parent.id, "actions": "hard"})
    same, more = finish(lab, {"parent": parent.id, "sweep": {"steps": [0, 5000]}}).runs
    assert same.policy_sha256 == parent.runs[0].policy_sha256
    assert sum(sum(state.visits) for state in lab.q_table(more.id).states) == 25_000


def test_a_run_waits_for_a_simulator_but_not_for_ever(lab, monkeypatch):
    monkeypatch.setattr(leases, "_DEFER_SECONDS", 3600)
    experiment = lab.submit(seeds(2))
    write(lab, leases.defer, claim(lab), "no Gazebo")
    assert claim(lab).run_id == f"{experiment.id}-1"
    write(lab, lambda connection: connection.execute(update(RunRow).values(due_at=0, stranded_at=1)))
    write(lab, leases.defer, claim(lab), "no Gazebo")
    run = lab.run(f"{experiment.id}-0")
    assert (run.state, run.error) == ("failed", "no Gazebo")
