"""PPO's loss, worked by hand: the mean of (V - return)² / 2 - min(r A, clip(r) A), less weighted entropy."""

from math import exp, log

import jax
import numpy as np
import pytest

from redline_trainer.agents.ppo import Batch, log_probs_and_entropy, ppo_loss

VALUE = 3.0


def network(outputs, spreads=None):
    """It says the same whatever it sees."""
    params = {
        "actor.0.weights": np.zeros((1, len(outputs))),
        "actor.0.biases": np.array(outputs, float),
        "critic.0.weights": np.zeros((1, 1)),
        "critic.0.biases": np.array([VALUE]),
    }
    return params | ({"log_spread": np.log(spreads)} if spreads else {})


def choosing(*odds):
    """A fourth action, which it likes best, is not legal."""
    return network(np.log([*odds, 100]))


def loss(new, old, actions, advantages, returns=VALUE, entropy=0.0):
    """For actions that `old` took. The clip is 0.2."""
    count = len(actions)
    masks = np.tile([True, True, True, False], (count, 1))
    taken = (np.zeros((count, 1)), masks, np.array(actions))
    old_log_probs, _ = log_probs_and_entropy(old, *taken)
    batch = Batch(*taken, old_log_probs, np.array(advantages, float), np.full(count, returns))
    return ppo_loss(new, batch, clip=0.2, entropy_coef=entropy)


def near(value):
    return pytest.approx(value, abs=1e-5)


# Each pair is a new and an old policy, and an action whose probability has changed by that ratio.
DISCRETE = {
    2.0: (choosing(2, 1, 1), choosing(1, 2, 1), 0),  # 1/2 over 1/4
    1.1: (choosing(11, 5, 4), choosing(2, 1, 1), 0),  # 11/20 over 1/2
    0.5: (choosing(2, 1, 1), choosing(1, 2, 1), 1),  # 1/4 over 1/2
}
# At the mean, a normal density is in inverse proportion to each standard deviation.
CONTINUOUS = {
    2.0: (network([0, 1], [1, 0.5]), network([0, 1], [1, 1]), [0.0, 1.0]),
    1.1: (network([0, 1], [1, 1]), network([0, 1], [1.1, 1]), [0.0, 1.0]),
    0.5: (network([0, 1], [2, 1]), network([0, 1], [1, 1]), [0.0, 1.0]),
}


@pytest.mark.parametrize("changes", [DISCRETE, CONTINUOUS], ids=["discrete", "continuous"])
@pytest.mark.parametrize(
    ("ratio", "advantage", "expected", "clipped"),
    [
        (1.1, 2, -2.2, False),
        (1.1, -2, 2.2, False),
        (2.0, 2, -2.4, True),  # min(2 * 2, 1.2 * 2)
        (2.0, -2, 4.0, False),  # min(2 * -2, 1.2 * -2): a change for the worse counts in full
        (0.5, 2, -1.0, False),  # min(0.5 * 2, 0.8 * 2)
        (0.5, -2, 1.6, True),  # min(0.5 * -2, 0.8 * -2)
    ],
)
def test_only_a_change_for_the_better_is_clipped(changes, ratio, advantage, expected, clipped):
    new, old, action = changes[ratio]
    value, gradients = jax.value_and_grad(loss)(new, old, [action], [advantage])
    assert float(value) == near(expected)
    assert any(part.any() for part in gradients.values()) != clipped


def test_a_continuous_ratio_follows_the_distance_from_the_mean():
    # In standard deviations, the action is (1, 2) from the new mean and (0, 1) from the old.
    new = network([-1, 0], [2, 0.5])
    old = network([1, 0.5], [2, 0.5])
    assert float(loss(new, old, [[1.0, 1.0]], [1])) == near(-exp(-(1 + 4) / 2 + (0 + 1) / 2))


def test_the_critic_pays_half_its_squared_error():
    same = choosing(2, 1, 1)
    # ((3 - 1)² / 2 + (3 - 7)² / 2) / 2
    assert float(loss(same, same, [0, 1], [0, 0], returns=[1.0, 7.0])) == near(5)


def test_entropy_over_the_legal_actions_is_a_bonus():
    same = choosing(2, 1, 1)
    # 1/2 log 2 + 2 * 1/4 log 4
    assert float(loss(same, same, [0, 1], [0, 0], entropy=0.1)) == near(-0.1 * 1.5 * log(2))


def test_continuous_entropy_grows_with_the_log_of_each_spread():
    narrow, wide = (
        float(loss(same, same, [[0.0, 0.0]] * 2, [0, 0], entropy=0.1))
        for same in (network([0, 0], [1, 1]), network([0, 0], [2, 3]))
    )
    assert wide - narrow == near(-0.1 * log(6))


def test_the_parts_add_up_over_a_batch():
    new, old, _ = DISCRETE[2.0]
    # The ratios are 2 and 0.5, so the gains are 2.4 and -1.6.
    total = loss(new, old, [0, 1], [2, -2], returns=[1.0, 7.0], entropy=0.1)
    assert float(total) == near(5 - (2.4 - 1.6) / 2 - 0.15 * log(2))
