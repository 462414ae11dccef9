import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import expit

from redline.explain.methods import cross_entropy_grads, logistic_fit, logits
from redline.learning.adam import Adam
from redline.networks import new_network


def test_adams_steps_follow_the_gradients_sign_and_warm_up():
    adam = Adam(np.zeros(2))
    grad = np.array([300.0, -0.02])
    # For a steady gradient, step t is the learning rate times 1 - 0.9**t.
    assert adam.update(grad, 2.0) == pytest.approx([0.2, -0.2])
    assert adam.update(grad, 2.0) == pytest.approx([0.38, -0.38])


def test_the_gradients_are_those_of_the_forward_pass():
    rng = np.random.default_rng(0)
    params = new_network(rng, "net", [3], [5], 1, gain=1.0)
    inputs = rng.normal(size=(8, 3))
    targets = rng.random(8)

    def loss(flat, name):
        log_odds = logits(params | {name: flat.reshape(params[name].shape)}, "net", inputs)
        return np.mean(np.logaddexp(0, log_odds) - targets * log_odds)

    for name, grad in zip(params, cross_entropy_grads(params, inputs, targets), strict=True):
        expected = approx_fprime(params[name].ravel().astype(float), loss, 1e-7, name)
        assert grad.ravel() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("rate", [0, 0.25, 1])
def test_a_logistic_fit_finds_the_base_rate_and_stays_finite(rate):
    outcomes = np.arange(10_000) < rate * 10_000
    (weight,) = logistic_fit(np.ones((10_000, 1)), outcomes)
    assert expit(weight) == pytest.approx(rate, abs=1e-3)
    assert abs(weight) < 10
