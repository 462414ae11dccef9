"""Fresh simulated trials: reach a state, take some action there, then follow the policy to an outcome."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np

from redline.explain.task import ExplainableTask
from redline.formats.arrays import Array
from redline.runtime.cores import cores

# How often a trial begins with an action that the agent may not have taken.
_DEVIATE = 0.5
# The steps of a trial that are kept.
_NOTED = (0, 1, 2, 4, 8, 16)
# About half of a batch's work is free of the GIL.
_MOST_THREADS = 3


class Trials(NamedTuple):
    # Of each trial's first decision.
    keys: Array
    options: Array
    scores: Array
    outcomes: Array
    # By trial and noted step. `reached` is false once the trial is over.
    inputs: Array
    reached: Array


def _random_options(rng: np.random.Generator, masks: Array) -> Array:
    places = rng.integers(masks.sum(axis=1))
    return np.asarray((masks.cumsum(axis=1, dtype=np.int16) > places[:, None]).argmax(axis=1))


def _batch(subject: ExplainableTask, size: int, rng: np.random.Generator) -> Trials:
    # Above any training seed.
    arena = subject.arena(size, int(rng.integers(2**40, 2**50)))
    arena.reset()
    ages = -(rng.integers(subject.lead_in + 1, size=size) * (rng.random(size) < 0.75))
    keys, firsts, scores, outcomes = (
        np.zeros(size, np.int64),
        np.zeros(size, np.int64),
        np.zeros(size),
        np.zeros(size, bool),
    )
    reached, inputs = np.zeros((size, len(_NOTED)), bool), np.zeros(0)
    going = np.arange(size)
    while len(going):
        now, age = subject.situations(arena, going), ages[going]
        options = now.chosen.copy()
        straying = rng.random(len(going)) < np.select([age < 0, age == 0], [subject.wander, _DEVIATE])
        options[straying] = _random_options(rng, now.masks[straying])
        noted, first = np.isin(age, _NOTED), age == 0
        rows = subject.inputs(type(now)(*(part[noted] for part in now)), options[noted], age[noted])
        inputs = inputs if inputs.size else np.zeros((*reached.shape, rows.shape[1]), np.float32)
        at = (going[noted], np.searchsorted(_NOTED, age[noted]))
        inputs[at], reached[at] = rows, True
        keys[going[first]], firsts[going[first]] = now.keys[first], options[first]
        scores[going[first]] = now.scores[first, options[first]]

        actions = np.zeros((size, 2)) if arena.continuous else arena.masks.argmax(axis=1)
        actions[going] = now.actions[np.arange(len(going)), options]
        transition = arena.step(actions)
        ages += 1
        over = (age >= 0) & (transition.terminated[going] | (age + 1 == subject.horizon))
        outcomes[going[over]] = subject.succeeded(transition)[going[over]]
        going = going[~over]
    return Trials(keys, firsts, scores, outcomes, inputs, reached)


def run_trials(subject: ExplainableTask, count: int, rng: np.random.Generator) -> Trials:
    sizes = [min(subject.batch, count - done) for done in range(0, count, subject.batch)]
    with ThreadPoolExecutor(min(cores(), _MOST_THREADS)) as pool:
        batches = list(pool.map(partial(_batch, subject), sizes, rng.spawn(len(sizes))))
    return Trials(*map(np.concatenate, zip(*batches, strict=True)))
