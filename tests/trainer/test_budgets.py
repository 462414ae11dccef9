"""Budgets in seconds, on a clock that the test turns."""

import logging
from types import SimpleNamespace

import jax
import numba
import pytest

from redline.cards.trainer import CardTrainer
from redline.kernels.timing import timing_compilation
from redline.spec.experiment import parse_run
from redline_lab.queue.leases import RunProgress
from redline_trainer.agents import deep
from redline_trainer.runner import training
from redline_trainer.runner.slot import Slot
from tests.support import trainer_for

SMALL = {"hidden": [7], "envs": 4, "rollout": 4, "batch": 8}


@pytest.mark.parametrize(
    "keys",
    [
        {"agent": SMALL | {"kind": "dqn"}},
        {"agent": SMALL | {"kind": "ppo"}},
        {"agent": SMALL | {"kind": "ppo"}, "actions": "continuous"},
        {"agent": SMALL | {"kind": "dqn"}, "perception": {"kind": "pixels"}},
    ],
    ids=str,
)
def test_jax_has_compiled_before_the_clock_starts(keys, caplog):
    _, trainer = trainer_for(**keys)
    with jax.log_compiles(), caplog.at_level(logging.WARNING):
        trainer.train(0)
        assert "Finished XLA compilation of jit(_update)" in caplog.text
        caplog.clear()
        trainer.train(100)
    assert "Finished XLA compilation" not in caplog.text


def test_numbas_compiling_is_counted_apart():
    double = numba.njit(lambda x: 2 * x)
    for compiles in (True, False):
        with timing_compilation() as timer:
            double(1)
        assert (timer.seconds > 0) == compiles


@pytest.mark.parametrize(("own", "decays"), [({}, True), ({"decay_steps": 10**9}, False)])
def test_epsilon_follows_a_budget_in_seconds(monkeypatch, own, decays):
    spec = parse_run({"task": "chefs_hat", "agent": SMALL | {"kind": "dqn"} | own, "seconds": 60})
    trainer = CardTrainer(spec, None)
    for module in (training, deep):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: trainer.steps / 4))
    heartbeat = SimpleNamespace(progress=RunProgress(), slot=Slot(), pause=lambda _: None)
    training.train(spec, trainer, heartbeat, 1.0)
    assert trainer.summary().final_epsilon == pytest.approx(0.03 if decays else 1, abs=0.001)
