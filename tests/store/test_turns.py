"""Turns in every phase of a run, and what a waiting user is told."""

from dataclasses import replace

import pytest
from sqlalchemy import update

from redline_db.models import RunRow
from redline_lab.queue import leases
from redline_trainer.runner import execution, heartbeat
from redline_trainer.runner.slot import Slot
from tests.store.test_sharing import acting, seeds
from tests.store.test_store import SMALL, claim, write

SLOW_LAPS = {"agent": {"kind": "pid", "speed": 0.1}, "evaluate": {"direction": "both", "laps": 100}}
SLOW_LAPS["evaluate"]["tracks"] = ["simple", "montreal", "nurburgring"]
MANY_MATCHES = {"task": "chefs_hat", "agent": {"kind": "random"}, "evaluate": {"matches": 10**6}}
IN_GAZEBO = SMALL | {"simulator": "gazebo", "steps": 50}


@pytest.mark.parametrize("body", [SLOW_LAPS, MANY_MATCHES])
def test_an_evaluation_makes_way_and_keeps_what_it_has_done(lab, monkeypatch, body):
    monkeypatch.setattr(heartbeat, "TURN_SECONDS", 0)
    monkeypatch.setattr(heartbeat, "_BEAT_SECONDS", 0.02)
    long = acting(lab, "long").submit(body)
    shares = []
    while len(set(shares) - {0}) < 2:
        lease = claim(lab)
        short = acting(lab, "short").submit(SMALL)
        execution.execute(lab.database, lease, Slot())
        shares.append(lab.progress(long.id).done)
        assert claim(lab).owner == "short"
        lab.cancel(short.id)
    assert shares == sorted(shares) and shares[-1] < 1


def test_a_waiting_user_sees_their_place_and_what_is_ahead(lab):
    names = {"busy": "first", "next": "second", "last": "third", "later": "third"}
    ids = {name: acting(lab, user).submit(seeds(2) | {"name": name}).id for name, user in names.items()}
    with lab.database.writing() as connection:
        for name in ("last", "next", "busy"):
            leases.release(connection, leases.claim(connection, ids[name]))
        leases.claim(connection, ids["busy"])
    waiting = {name: lab.progress(ids[name]).waiting for name in names}
    assert waiting["busy"] is None
    assert [each.name for each in waiting["later"].ahead][-1] == "last"
    by_place = sorted(["next", "last"], key=lambda name: waiting[name].place)
    assert [waiting[name].place for name in by_place] == [1, 2]
    assert [each.name for each in waiting[by_place[1]].ahead] == ["busy", by_place[0]]
    assert [claim(lab).owner for _ in by_place] == [names[name] for name in by_place]


def test_a_simulator_goes_to_the_other_user_whoever_asked_last(lab):
    lab = replace(lab, survey_ros=lambda: {"gazebo": ["one"], "perception": ["one"]})
    acting(lab, "holder").submit(IN_GAZEBO | {"sweep": {"seed": [0, 1]}})
    held = claim(lab)
    assert not write(lab, leases.others_are_owed, held, True)
    acting(lab, "waiter").submit(IN_GAZEBO)
    write(lab, leases.defer, claim(lab), None)
    write(lab, lambda connection: connection.execute(update(RunRow).values(due_at=1e12)))
    assert write(lab, leases.others_are_owed, held, True)
    assert not write(lab, leases.others_are_owed, held, False)
    write(lab, leases.release, held)
    write(lab, leases.hand_over_simulator, held)
    assert claim(lab).owner == "waiter"
