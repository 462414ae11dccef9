"""The mathematics of the four methods, and of judging them."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from redline.explain.trials import Trials
from redline.formats.arrays import Array, Arrays
from redline.learning.adam import Adam
from redline.networks import forward, new_network
from redline.results import Reliability, ReliabilityBin

BINS = 10
# The success network and its training.
_HIDDEN = 48
_EPOCHS = 4
_BATCH = 256
_LEARNING_RATE = 0.004
_WEIGHT_DECAY = 0.05
_TD_LAMBDA = 0.8
# Rows that stay in the processor's cache.
_CHUNK = 512


def introspection(q_values: Array, final_reward: float) -> Array:
    """Cruz, Dazeley and Vamplew's probability of success from Q alone, with a sigma of 0."""
    ratios = np.maximum(q_values / final_reward, 1e-9)
    return np.asarray(np.clip(np.log10(ratios) / 2 + 1, 0, 1))


def lambda_returns(values: Array, reached: Array, outcomes: Array, td_lambda: float) -> Array:
    """Targets, (trials, steps), with no discount and a reward of 1 for success at the end.

    Args:
        values: (trials, steps) estimates of the probability of success.
        reached: (trials, steps), false once a trial is over.
        outcomes: (trials,), true for a success.
        td_lambda: from 0 for the next step's estimate, to 1 for the outcome.
    """
    num_steps = reached.shape[1]
    targets = np.repeat(outcomes[:, None].astype(np.float32), num_steps, axis=1)
    for step in reversed(range(num_steps - 1)):
        bootstrapped = (1 - td_lambda) * values[:, step + 1] + td_lambda * targets[:, step + 1]
        targets[:, step] = np.where(reached[:, step + 1], bootstrapped, outcomes)
    return targets


def logits(params: Arrays, name: str, inputs: Array) -> Array:
    """The log odds of success, (rows,), that the named network gives to `inputs`, (rows, inputs)."""
    chunks = np.array_split(inputs, len(inputs) // _CHUNK + 1)
    return np.concatenate([forward(params, name, chunk)[:, 0] for chunk in chunks])


def cross_entropy_grads(params: Arrays, inputs: Array, targets: Array) -> list[Array]:
    """The gradient of the mean cross-entropy, for each of `params`. By hand, since explaining needs no JAX.

    Args:
        params: a network of one hidden layer and one output, in the order of `new_network`.
        inputs: (batch, inputs).
        targets: (batch,) probabilities.
    """
    hidden_weights, hidden_biases, output_weights, output_biases = params.values()
    hidden = np.maximum(inputs @ hidden_weights + hidden_biases, 0)
    probs = expit(hidden @ output_weights + output_biases)
    output_grad = (probs - targets[:, None]) / len(inputs)
    hidden_grad = output_grad * output_weights.T * (hidden > 0)
    return [inputs.T @ hidden_grad, hidden_grad.sum(axis=0), hidden.T @ output_grad, output_grad.sum(axis=0)]


def fit_success_network(trials: Trials, inputs: Array, name: str, rng: np.random.Generator) -> Arrays:
    """A value function whose value is the probability of success, by TD(lambda).

    `inputs` is (steps reached, inputs): those of the trials, standardised.
    """
    params = new_network(rng, name, inputs.shape[1:], [_HIDDEN], 1, gain=0.1)
    optimizers = [Adam(param, eps=1e-6) for param in params.values()]
    values = np.zeros(trials.reached.shape, np.float32)
    num_batches = max(len(inputs) // _BATCH, 1)
    for epoch in range(_EPOCHS):
        values[trials.reached] = expit(logits(params, name, inputs))
        # An untrained network has nothing to bootstrap from.
        td_lambda = _TD_LAMBDA if epoch else 1.0
        targets = lambda_returns(values, trials.reached, trials.outcomes, td_lambda)[trials.reached]
        batches = np.array_split(rng.permutation(len(inputs)), num_batches)
        for step, rows in enumerate(batches, start=epoch * num_batches):
            grads = cross_entropy_grads(params, inputs[rows], targets[rows])
            learning_rate = _LEARNING_RATE * (1 - step / (_EPOCHS * num_batches))
            for param, grad, adam in zip(params.values(), grads, optimizers, strict=True):
                param -= adam.update(grad, learning_rate) + learning_rate * _WEIGHT_DECAY * param
    return params


def logistic_fit(features: Array, outcomes: Array) -> Array:
    """Logistic regression's weights, (features,), for `features`, (trials, features).

    A light ridge keeps them finite even if every outcome is the same.
    """

    def loss_and_grad(weights: Array) -> tuple[float, Array]:
        log_odds = features @ weights
        cross_entropy = np.logaddexp(0, log_odds) - outcomes * log_odds
        loss = cross_entropy.sum() + weights @ weights / 2
        grad = features.T @ (expit(log_odds) - outcomes) + weights
        return loss, grad

    return np.asarray(minimize(loss_and_grad, np.zeros(features.shape[1]), jac=True, method="BFGS").x)


def bin_of(probs: Array) -> Array:
    """Which of `BINS` equal bins holds each probability."""
    return np.asarray(np.minimum((probs * BINS).astype(int), BINS - 1))


def reliability(probs: Array, outcomes: Array) -> Reliability:
    """The expected calibration error, Brier score and reliability diagram. Both inputs are (trials,)."""
    bins = bin_of(probs)
    counts = np.bincount(bins, minlength=BINS)
    predicted = np.bincount(bins, weights=probs, minlength=BINS)
    observed = np.bincount(bins, weights=outcomes, minlength=BINS)
    return Reliability(
        ece=np.abs(predicted - observed).sum() / len(probs),
        brier=np.mean((probs - outcomes) ** 2),
        base_rate_brier=outcomes.var(),
        base_rate=outcomes.mean(),
        trials=len(probs),
        bins=[
            ReliabilityBin(predicted=predicted[index] / count, observed=observed[index] / count, trials=count)
            for index, count in enumerate(counts)
            if count
        ],
    )
