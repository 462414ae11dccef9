"""An iteration of any size can pause, and the limit on memory counts all that it holds."""

from itertools import cycle

import numpy as np
import pytest

from redline.cards.trainer import CardTrainer
from redline.errors import FieldError
from redline.formats.arrays import fingerprint, pack, unpack
from redline.spec import workload
from redline.spec.experiment import parse_run, plan_experiment
from tests.support import trainer_for

SMALL = {"hidden": [8], "envs": 5, "rollout": 4, "batch": 11}
AGENTS = {
    "dqn": {"agent": SMALL | {"kind": "dqn", "updates": 2, "replay": 100}},
    "ppo": {"agent": SMALL | {"kind": "ppo", "epochs": 2}},
    "continuous": {"agent": SMALL | {"kind": "ppo", "epochs": 1}, "actions": "continuous"},
}


def cut_finely(monkeypatch):
    monkeypatch.setattr(workload.Workload, "is_whole", False)
    monkeypatch.setattr(workload.Workload, "slice_rows", 4)


def with_every_pause(new_trainer, steps):
    """Each part is done by a trainer that knows of the last one only by its checkpoint."""
    trainers = cycle([new_trainer() for _ in range(3)])
    trainer = next(trainers)
    pauses = 0
    while trainer.steps < steps and trainer.spent < 1:
        trainer.deadline = 0
        trainer.train(steps)
        assert trainer.policy()
        saved = pack(trainer.checkpoint())
        trainer = next(trainers)
        trainer.restore(unpack(saved))
        pauses += 1
    return trainer, pauses


@pytest.mark.parametrize("sliced", [False, True])
@pytest.mark.parametrize("name", AGENTS)
def test_pauses_change_nothing(name, sliced, monkeypatch):
    if sliced:
        cut_finely(monkeypatch)
    straight = trainer_for(**AGENTS[name])[1]
    straight.train(40)
    paused, pauses = with_every_pause(lambda: trainer_for(**AGENTS[name])[1], 40)
    learning_parts = {"dqn": 2 * 3, "ppo": 5 + 2 * 3, "continuous": 5 + 3}[name] if sliced else 1
    assert pauses == 2 * (4 + learning_parts)
    assert fingerprint(paused.checkpoint()) == fingerprint(straight.checkpoint())


@pytest.mark.parametrize("agent", [{"kind": "ppo", "epochs": 3}, {"kind": "dqn", "replay": 10, "rollout": 2}])
def test_slices_learn_what_one_call_does(agent, monkeypatch):
    # No order or sample can matter: PPO's batch is its whole rollout, and DQN has one step to replay.
    agent = SMALL | agent | ({"batch": 20} if agent["kind"] == "ppo" else {"envs": 1})
    whole = trainer_for(agent=agent)[1]
    first = whole.policy()
    whole.train(1)
    cut_finely(monkeypatch)
    sliced = trainer_for(agent=agent)[1]
    sliced.train(1)
    assert fingerprint(whole.policy()) != fingerprint(first)
    for name, values in whole.policy().items():
        np.testing.assert_allclose(sliced.policy()[name] - first[name], values - first[name], 0.01, 1e-7)


def test_pauses_change_nothing_at_a_table_of_rivals():
    given = {"agent": {"preset": "thesis", "hidden": [8]}, "opponents": [["ppo", "dqn", "self"]], "games": 1}
    spec = parse_run({"task": "chefs_hat"} | given)
    straight = CardTrainer(spec, None)
    straight.train(spec.steps)
    paused, pauses = with_every_pause(lambda: CardTrainer(spec, None), spec.steps)
    assert pauses > 2 * straight.steps
    assert fingerprint(paused.checkpoint()) == fingerprint(straight.checkpoint())


@pytest.mark.parametrize(
    "given",
    [
        {"agent": {"kind": "dqn", "replay": 10**9}},
        {"agent": {"kind": "ppo", "envs": 4096, "rollout": 8192}},
        {
            "perception": {"kind": "pixels", "width": 160, "height": 120},
            "agent": {"kind": "ppo", "hidden": [1024] * 4, "envs": 64, "rollout": 32},
        },
    ],
)
def test_the_memory_limit_applies_at_submission_alone(given):
    parse_run(given)
    with pytest.raises(FieldError, match=r"agent: .* the limit is 1,200 MB"):
        plan_experiment(given)


def test_rivals_count_towards_the_limit():
    given = {"task": "chefs_hat", "agent": {"kind": "dqn", "replay": 350_000}}
    plan_experiment(given)
    with pytest.raises(FieldError, match="the limit is"):
        plan_experiment(given | {"opponents": [["ppo", "dqn", "random"]]})
