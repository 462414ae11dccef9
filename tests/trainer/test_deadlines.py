from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

from redline.formats.arrays import fingerprint, pack, unpack
from tests.support import trainer_for

EVOLUTION = {
    "agent": {"kind": "es", "population": 8, "episodes": 2},
    "episode": {"max_steps": 60},
    "sensor_noise": 0.02,
    "command_delay": 1,
    "steps": 2000,
}


def hurried(cores, chunk):
    """Its deadline has passed, so each call does the least that it can."""
    module = "redline_trainer.agents.evolution"
    with patch.multiple(module, cores=lambda: cores, _MAX_CHUNK_STEPS=chunk):
        _, trainer = trainer_for(**EVOLUTION)
    trainer.deadline = 0.0
    return trainer


@settings(max_examples=15)
@given(turns=st.lists(st.tuples(st.integers(1, 4), st.integers(1, 150), st.integers(1, 12)), min_size=1))
def test_evolution_resumes_in_mid_generation_on_any_cores(turns):
    spec, whole = trainer_for(**EVOLUTION)
    whole.train(spec.steps)
    checkpoint = {}
    for cores, chunk, calls in [*turns, (2, 50, 200)]:
        trainer = hurried(cores, chunk)
        trainer.restore(checkpoint)
        for _ in range(calls):
            trainer.train(spec.steps)
        checkpoint = unpack(pack(trainer.checkpoint()))
    assert fingerprint(trainer.policy()) == fingerprint(whole.policy())
    assert trainer.history().tolist() == whole.history().tolist()


def test_the_clock_does_not_change_a_generation_that_has_begun():
    _, whole = trainer_for(**EVOLUTION)
    whole.train(1)
    first = hurried(1, 5)
    first.train(1)
    assert first.steps == 0 and first.spent > 0
    _, second = trainer_for(**EVOLUTION)
    second.restore(first.checkpoint())
    second.clock = 0.5
    second.train(1)
    assert fingerprint(second.policy()) == fingerprint(whole.policy())


def test_a_table_returns_at_its_deadline_and_learns_the_same():
    spec, whole = trainer_for(steps=1_000_000)
    whole.train(spec.steps)
    _, trainer = trainer_for(steps=1_000_000)
    trainer.deadline = 0.0
    trainer.train(spec.steps)
    assert 0 < trainer.steps < spec.steps
    while trainer.steps < spec.steps:
        trainer.train(spec.steps)
    assert fingerprint(trainer.policy()) == fingerprint(whole.policy())
