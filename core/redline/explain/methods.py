"""The mathematics of the four methods, and of judging them."""

import numpy as np
from scipy.special import expit

from redline.explain.trials import Trials
from redline.formats.arrays import Array, Arrays
from redline.networks import forward, new_network
from redline.results import Reliability, ReliabilityBin

BINS = 10
_HIDDEN, _EPOCHS, _BATCH, _RATE, _SHRINK = 48, 4, 256, 0.004, 0.05
_TRACE_DECAY = 0.8
_PIECE = 512


def introspection(values: Array, final_reward: float) -> Array:
    """Cruz, Dazeley and Vamplew's estimate from Q alone, with a sigma of 0."""
    return np.asarray(np.clip(np.log10(np.maximum(values / final_reward, 1e-9)) / 2 + 1, 0, 1))


def lambda_returns(estimates: Array, reached: Array, outcomes: Array, decay: float) -> Array:
    """Targets with no discount, and a reward of 1 for success at the end."""
    targets = np.repeat(outcomes[:, None].astype(np.float32), reached.shape[1], axis=1)
    for step in range(reached.shape[1] - 2, -1, -1):
        later = (1 - decay) * estimates[:, step + 1] + decay * targets[:, step + 1]
        targets[:, step] = np.where(reached[:, step + 1], later, outcomes)
    return targets


def logits(network: Arrays, name: str, inputs: Array) -> Array:
    # In pieces that stay in the processor's cache.
    pieces = np.array_split(inputs, len(inputs) // _PIECE + 1)
    return np.concatenate([forward(network, name, piece)[:, 0] for piece in pieces])


def learn_success(trials: Trials, inputs: Array, name: str, rng: np.random.Generator) -> Arrays:
    """A second value function, by TD(lambda) with Adam. It maps the steps reached to logits."""
    network = new_network(rng, name, inputs.shape[1:], [_HIDDEN], 1, 0.1)
    first, first_biases, second, second_biases = parts = list(network.values())
    moments, squares = ([np.zeros_like(part) for part in parts] for _ in range(2))
    estimates, batches = np.zeros(trials.reached.shape, np.float32), max(len(inputs) // _BATCH, 1)
    for epoch in range(_EPOCHS):
        estimates[trials.reached] = expit(logits(network, name, inputs))
        # An untrained function has nothing to bootstrap from.
        targets = lambda_returns(estimates, trials.reached, trials.outcomes, _TRACE_DECAY if epoch else 1.0)[
            trials.reached
        ]
        for step, rows in enumerate(np.array_split(rng.permutation(len(inputs)), batches), epoch * batches):
            batch = inputs[rows]
            hidden = np.maximum(batch @ first + first_biases, 0)
            error = (expit(hidden @ second + second_biases) - targets[rows, None]) / len(rows)
            back = error * second.T * (hidden > 0)
            slopes = (batch.T @ back, back.sum(axis=0), hidden.T @ error, error.sum(axis=0))
            rate = _RATE * (1 - step / (_EPOCHS * batches))
            for part, slope, moment, square in zip(parts, slopes, moments, squares, strict=True):
                moment += 0.1 * (slope - moment)
                square += 0.01 * (slope * slope - square)
                part -= rate * (moment / (np.sqrt(square) + 1e-6) + _SHRINK * part)
    return network


def logistic_fit(columns: Array, outcomes: Array) -> Array:
    """Newton's method, with a light ridge so that it settles even if every outcome is the same."""
    weights, ridge = np.zeros(columns.shape[1]), np.eye(columns.shape[1])
    for _ in range(25):
        chances = expit(columns @ weights)
        curvature = (columns.T * (chances * (1 - chances))) @ columns + ridge
        weights -= np.linalg.solve(curvature, columns.T @ (chances - outcomes) + weights)
    return weights


def bin_of(chances: Array) -> Array:
    return np.asarray(np.minimum((chances * BINS).astype(int), BINS - 1))


def reliability(chances: Array, outcomes: Array) -> Reliability:
    bins = bin_of(chances)
    counts, said, happened = (np.bincount(bins, weights, BINS) for weights in (None, chances, outcomes))
    return Reliability(
        ece=np.abs(said - happened).sum() / len(chances),
        brier=np.mean((chances - outcomes) ** 2),
        base_rate_brier=outcomes.var(),
        base_rate=outcomes.mean(),
        trials=len(chances),
        bins=[
            ReliabilityBin(predicted=said[at] / count, observed=happened[at] / count, trials=count)
            for at, count in enumerate(counts)
            if count
        ],
    )
