"""Checkpoints in pieces, on both stores."""

import tracemalloc
from itertools import count

import numpy as np
import pytest
from sqlalchemy import func, select, text

from redline.formats.arrays import fingerprint, pack
from redline.results import Training
from redline_db import experiments
from redline_db.models import CheckpointPieceRow, CheckpointRow, RunRow
from redline_db.outcome import Outcome
from redline_db.pieces import PIECE_BYTES
from redline_lab.queue import checkpoints, leases
from redline_lab.queue.leases import LeaseLostError, RunProgress
from tests.store.test_store import SMALL, claim, expire, write


def noise(seed, pieces=3):
    values = np.random.default_rng(seed).bytes(pieces * PIECE_BYTES)
    return {"replay": np.frombuffer(values, np.uint8).copy(), "added": np.array(seed)}


def save(lab, lease, arrays, tick=lambda: None):
    checkpoints.save(lab.database, lease, RunProgress(steps=1), arrays, tick)


def loaded(lab, lease):
    return checkpoints.load(lab.database, lease, lambda: None).arrays


def stored(lab):
    with lab.database.reading() as connection:
        return set(connection.execute(select(CheckpointPieceRow.attempt, CheckpointPieceRow.sha256)))


def after(ticks, action):
    counter = count(1)
    return lambda: next(counter) == ticks and action()


def crash():
    raise KeyboardInterrupt


@pytest.fixture
def lease(lab):
    lab.submit(SMALL)
    return claim(lab)


def test_only_what_changed_is_written_again(lab, lease):
    arrays = noise(0)
    save(lab, lease, arrays)
    before = stored(lab)
    expire(lab)
    fresh = claim(lab)
    arrays["replay"][PIECE_BYTES + 1000] += 1
    save(lab, fresh, arrays)
    assert (len(stored(lab)), len(stored(lab) - before)) == (3, 1)
    assert fingerprint(loaded(lab, fresh)) == fingerprint(arrays)
    save(lab, fresh, {"small": np.arange(3)})
    assert not stored(lab)


def test_flat_frames_are_compressed(lab, lease):
    arrays = {"replay": np.repeat(np.arange(200, dtype=np.uint8), 60_000)}
    save(lab, lease, arrays)
    with lab.database.reading() as connection:
        assert connection.scalar(select(func.sum(func.length(CheckpointPieceRow.data)))) < 200_000
    assert fingerprint(loaded(lab, lease)) == fingerprint(arrays)


def test_a_crash_at_any_point_leaves_a_whole_checkpoint(lab, lease):
    with pytest.raises(KeyboardInterrupt):
        save(lab, lease, noise(9), crash)
    assert checkpoints.load(lab.database, lease, crash) == (0, 0, {})
    # Three pieces are written, and then the three old ones are dropped.
    for ticks in range(1, 7):
        save(lab, lease, noise(0))
        assert len(stored(lab)) == 3
        with pytest.raises(KeyboardInterrupt):
            save(lab, lease, noise(1), after(ticks, crash))
        assert fingerprint(loaded(lab, lease)) == fingerprint(noise(int(ticks > 3)))


@pytest.mark.parametrize("ticks", [1, 3, 4])
def test_a_stale_worker_cannot_harm_its_successors_checkpoint(lab, lease, ticks):
    def take_over():
        expire(lab)
        save(lab, claim(lab), noise(0))

    save(lab, lease, noise(0))
    if ticks > 3:
        save(lab, lease, noise(1), after(ticks, take_over))
    else:
        with pytest.raises(LeaseLostError):
            save(lab, lease, noise(1), after(ticks, take_over))
    assert fingerprint(loaded(lab, lease)) == fingerprint(noise(0))
    assert len(stored(lab)) == 3


def test_the_run_is_not_locked_between_pieces(lab, lease):
    def lock():
        with lab.database.writing() as connection:
            locked.append(connection.scalar(select(RunRow.id).with_for_update(nowait=True)))

    locked = []
    save(lab, lease, noise(0), lock)
    assert locked == 3 * [lease.run_id]


@pytest.mark.parametrize("end", ["finish", "delete"])
def test_a_run_that_ends_in_mid_save_leaves_nothing(lab, lease, end):
    actions = {
        "finish": lambda: write(lab, leases.finish, lease, RunProgress(), Outcome.of({}, Training(), "")),
        "delete": lambda: lab.delete(lease.run_id.removesuffix("-0")),
    }
    with pytest.raises(LeaseLostError):
        save(lab, lease, noise(0), after(2, actions[end]))
    assert not stored(lab)
    with lab.database.reading() as connection:
        assert not connection.execute(select(CheckpointRow)).all()


def test_neither_saving_nor_loading_copies_the_whole(lab, lease):
    arrays = noise(0, pieces=30)
    tracemalloc.start()
    save(lab, lease, arrays)
    saving = tracemalloc.get_traced_memory()[1]
    tracemalloc.reset_peak()
    loaded(lab, lease)
    loading = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert saving < 20 * PIECE_BYTES
    assert loading < 36 * PIECE_BYTES


@pytest.mark.parametrize("lab", ["postgres"], indirect=True)
def test_postgres_stays_under_three_checkpoints(lab, lease):
    for seed in range(6):
        save(lab, lease, noise(seed, pieces=5))
    with lab.database.reading() as connection:
        assert (
            connection.scalar(text("SELECT pg_total_relation_size('checkpoint_pieces')")) < 15 * PIECE_BYTES
        )


def test_a_large_imported_policy_begins_in_pieces(lab):
    outcome = Outcome.of(noise(0, pieces=2), Training(), "1")
    write(lab, experiments.begin_trained, lab.submit(SMALL).id, outcome)
    assert len(stored(lab)) == 2
    assert Outcome.in_checkpoint(loaded(lab, claim(lab))) == outcome


def test_an_outcome_with_its_policy_in_the_json_still_loads():
    outcome = Outcome.of({"values": np.arange(3)}, Training(), "1")
    checkpoint = {"outcome": np.frombuffer(outcome.model_dump_json().encode(), np.uint8)}
    assert Outcome.in_checkpoint(checkpoint).policy == pack({"values": np.arange(3)})
