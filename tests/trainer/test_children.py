"""A child run starts from its parent's policy, and not only from its settings."""

import numpy as np
import pytest

from tests.support import finish

DRIVING = {"episode": {"max_steps": 20}, "evaluate": {"tracks": []}}
CARDS = {"task": "chefs_hat", "observation": "plain", "evaluate": {"matches": 1}}
DQN = {"kind": "dqn", "hidden": [8], "envs": 4, "rollout": 8, "batch": 16, "updates": 2, "replay": 128}
PPO = {"kind": "ppo", "hidden": [8], "envs": 4, "rollout": 16, "batch": 32, "epochs": 2}
NETWORKS = {
    "dqn": DRIVING | {"agent": DQN},
    "ppo": DRIVING | {"agent": PPO},
    "ppo, continuous": DRIVING | {"agent": PPO, "actions": "continuous"},
    "es": DRIVING | {"agent": {"kind": "es", "population": 8, "episodes": 1, "learning_rate": 0.001}},
    "cards": CARDS | {"agent": PPO},
    "cards, with a rival": CARDS | {"agent": DQN, "games": 1, "opponents": [["ppo", "random", "random"]]},
}


def learned(lab, body):
    run = finish(lab, body).runs[0].require_success()
    return run.id, lab.policy(run.id).arrays


@pytest.mark.parametrize("kind", ["q_learning", "sarsa"])
def test_a_child_table_changes_only_the_pairs_that_it_visits(lab, kind):
    body = DRIVING | {"agent": {"kind": kind}, "perception": {"points": 2}}
    parent_id, parent = learned(lab, body | {"steps": 20_000})
    _, child = learned(lab, body | {"parent": parent_id, "steps": 10})
    assert child["visits"].sum() == child["advice_visits"].sum() == 20_010
    inherited = np.isin(child["states"], parent["states"])
    child |= {name: child[name][inherited] for name in ("values", "visits")}
    for values, visits in (("values", "visits"), ("advice", "advice_visits")):
        untouched = child[visits] == parent[visits]
        assert parent[values][untouched].any()
        assert (child[values][untouched] == parent[values][untouched]).all()
        assert (child[values] != parent[values]).any()


@pytest.mark.parametrize("name", NETWORKS)
def test_a_child_network_moves_a_little_from_its_parents_weights(lab, name):
    body = NETWORKS[name] | {"steps": 64}
    parent_id, parent = learned(lab, body | {"seed": 1})
    # The stranger is what the child would be, were its parent ignored.
    _, stranger = learned(lab, body | {"seed": 2})
    _, child = learned(lab, body | {"seed": 2, "parent": parent_id})
    layers = [key for key in parent if key.endswith(".0.weights")]
    assert layers
    for key in layers:
        moved = np.linalg.norm(child[key] - parent[key])
        assert 0 < moved < 0.1 * np.linalg.norm(stranger[key] - parent[key]), key
