import tracemalloc
from functools import cache
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from redline.cards.view import WIDTHS
from redline.driving.lap_timer import LapTimer
from redline.driving.laps import LapEvaluator, trace_csv
from redline.driving.simulator import FastSimulator
from redline.driving.state import Ending
from redline.driving.tracks.builtin import builtin_track
from redline.learning.policy import Policy
from redline.networks import ACTOR, new_network
from redline.spec.experiment import parse_run
from redline.spec.laps import LapRequest
from tests.pausing import evaluated
from tests.support import shape, trained

PAUSES = st.lists(st.integers(0, 40), min_size=1, max_size=6)
LAPS = {"evaluate": {"tracks": ["simple"], "laps": 2, "direction": "both"}}
DRIVERS = {
    "pid": {"agent": {"kind": "pid", "integral": 0.5}, "sensor_noise": 0.02, "command_delay": 1},
    "crashing pid": {"agent": {"kind": "pid", "proportional": 0.01, "derivative": 0}},
    "table": {"steps": 2000},
    "network": {"agent": {"kind": "es"}, "steps": 100_000, "sensor_noise": 0.02},
}


@cache
def driver(name):
    policy = trained(**DRIVERS[name], **LAPS)
    return policy, evaluated(policy, shape("circle"))[0].laps


@pytest.mark.parametrize("name", DRIVERS)
@settings(max_examples=8)
@given(pauses=PAUSES, chunk=st.integers(2, 200))
def test_pauses_do_not_change_laps(name, pauses, chunk):
    policy, laps = driver(name)
    with patch("redline.tasks.driving.SLICE_SECONDS", 0), patch("redline.driving.laps._CHUNK_STEPS", chunk):
        outcome, shares = evaluated(policy, shape("circle"), pauses)
    assert outcome.laps == laps
    assert {lap.direction for lap in laps} == {"forward", "reverse"}
    assert shares[0] == 0 and shares[-1] >= 0.5


@pytest.mark.parametrize("kind", ["random", "dqn"])
@settings(max_examples=6)
@given(pauses=PAUSES)
def test_pauses_do_not_change_matches(kind, pauses):
    spec = parse_run({"task": "chefs_hat", "agent": {"kind": kind}, "evaluate": {"matches": 130}})
    network = new_network(np.random.default_rng(0), ACTOR, (WIDTHS[spec.observation],), (8,), 200, 1.0)
    policy = Policy(spec, network if spec.learns else {})
    with patch("redline.cards.matches._BATCH", 50):
        whole, _ = evaluated(policy)
        with patch("redline.tasks.cards.SLICE_SECONDS", 0):
            paused, shares = evaluated(policy, pauses=pauses)
    assert paused.matches == whole.matches
    assert {each.played for each in whole.matches} == {130}
    assert len(set(shares)) > 3 * len(whole.matches)


@pytest.mark.parametrize("size", [1, 2, 3, 6])
@pytest.mark.parametrize(("ending", "completed"), [(Ending.FINISHED, 2), (Ending.WALL, 1)])
def test_a_timer_gives_the_figures_worked_by_hand(size, ending, completed):
    rows = np.zeros(6, [("travelled", "f8"), ("offset", "f8"), ("v", "f8")])
    rows["travelled"] = [0, 4, 12, 11, 16, 24]
    rows["offset"] = [9, 1, -3, 1, 1, -4]
    rows["v"] = [0, 2, 4, 1, 2, 3]
    timer = LapTimer(1, laps=2, length_m=10, period_s=2)
    for first in range(0, 6, size):
        timer.add(rows[first : first + size], ending if first + size == 6 else Ending.RUNNING)
    assert timer.progress.completed == completed
    assert timer.figures.tolist() == [(3.5, 3, 2, 3), (5.5 if completed == 2 else 0, 4, 2, 2)]


@pytest.mark.parametrize("name", ["pid", "crashing pid"])
@pytest.mark.parametrize("short", [0, 10**6])
def test_chunks_make_up_the_best_trace(name, short):
    policy, _ = driver(name)
    evaluator = LapEvaluator(policy, shape("circle"), LapRequest(track="any"))
    best = evaluator.best_attempt(FastSimulator())
    assert evaluator.time_laps(best) == evaluator.laps(FastSimulator())
    with patch.multiple("redline.driving.laps", _CHUNK_STEPS=16, _SHORT_TRACE_ROWS=short):
        chunks = list(evaluator.trace_chunks(FastSimulator()))
    assert np.array_equal(np.concatenate(chunks), best.trace)
    texts = [trace_csv(policy.spec, rows, 16 * at, header=not at) for at, rows in enumerate(chunks)]
    assert len(texts) > 1 and "".join(texts) == trace_csv(policy.spec, best.trace)


def test_a_long_drive_keeps_no_whole_trace():
    policy = trained(agent={"kind": "pid", "speed": 1})
    evaluator = LapEvaluator(policy, builtin_track("simple"), LapRequest(track="any", laps=100))
    whole = evaluator.best_attempt(FastSimulator()).trace.nbytes
    tracemalloc.start()
    try:
        assert len(evaluator.laps(FastSimulator())) == 100
        assert sum(chunk.nbytes for chunk in evaluator.trace_chunks(FastSimulator())) == whole
        assert tracemalloc.get_traced_memory()[1] < whole / 3
    finally:
        tracemalloc.stop()
