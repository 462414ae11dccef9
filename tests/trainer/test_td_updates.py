"""SARSA and Q-learning on the same step of real training, worked by hand."""

import numpy as np
import pytest

from redline.driving.controllers.table import empty_policy
from redline.driving.sensors.sectors import ROW_STATES
from tests.support import trainer_for

# In every state. The step pays 10, and both the learning rate and the discount are a half.
VALUES = [2.0, 4.0, 8.0]
# By action: Q + (10 + 8 / 2 - Q) / 2.
Q_LEARNING = [8.0, 9.0, 11.0]
# By action, and then by the next action: Q + (10 + Q' / 2 - Q) / 2.
SARSA = [[6.5, 7.0, 8.0], [7.5, 8.0, 9.0], [9.5, 10.0, 11.0]]
SEEDS = range(40)


def first_step(kind, seed, **episode):
    """Its action, that pair's new value, and the next action. Every action is random."""
    agent = {"learning_rate": 0.5, "learning_rate_visits": None, "discount": 0.5, "epsilon_min": 1}
    reward = {"progress": 0, "error": 0, "bands": [{"up_to": 1, "reward": 10}], "crash": -6}
    episode |= {"start_offset_m": 0, "start_heading_rad": 0}
    _, trainer = trainer_for(agent=agent | {"kind": kind}, reward=reward, episode=episode, seed=seed)
    known = {
        "states": np.arange(ROW_STATES),
        "values": np.tile(VALUES, (ROW_STATES, 1)),
        "visits": np.zeros((ROW_STATES, 3), np.int64),
    }
    trainer.load_policy(empty_policy(3) | known)
    trainer.train(1)
    after = trainer.policy()
    ((state, action),) = np.argwhere(after["visits"])
    assert np.argwhere(after["values"] != known["values"]).tolist() == [[state, action]]
    trainer.train(2)
    ((_, next_action),) = np.argwhere(trainer.policy()["visits"] - after["visits"])
    return action, after["values"][state, action], next_action


def test_sarsa_looks_ahead_to_the_action_taken_and_q_learning_to_the_best():
    pairs = set()
    for seed in SEEDS:
        action, value, next_action = first_step("sarsa", seed)
        assert value == SARSA[action][next_action]
        assert first_step("q_learning", seed) == (action, Q_LEARNING[action], next_action)
        pairs.add((action, next_action))
    assert len(pairs) == 9


@pytest.mark.parametrize("kind", ["sarsa", "q_learning"])
def test_neither_looks_past_a_failure(kind):
    action, value, _ = first_step(kind, 0, max_error=0)
    # Q + (-6 - Q) / 2
    assert value == [-2.0, -1.0, 1.0][action]


def test_both_look_past_a_time_limit():
    action, value, _ = first_step("q_learning", 0, max_steps=1)
    assert value == Q_LEARNING[action]
    action, value, _ = first_step("sarsa", 0, max_steps=1)
    assert value in SARSA[action]
