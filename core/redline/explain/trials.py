"""Fresh simulated trials: reach a state, take some action there, then follow the policy to an outcome."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np

from redline.explain.task import ExplainableTask
from redline.formats.arrays import Array
from redline.runtime.cores import cores

# The share of trials that begin with a random option, and not the agent's own.
_RANDOM_START = 0.5
# The share that take steps before they begin.
_WITH_LEAD_IN = 0.75
_RECORDED_STEPS = (0, 1, 2, 4, 8, 16)
# About half of a batch's work is free of the GIL.
_MAX_THREADS = 3


class Trials(NamedTuple):
    """Finished trials, a row for each."""

    # (trials,): the first state's key, the option taken there, and the agent's score for it.
    keys: Array
    options: Array
    scores: Array
    # (trials,), true for a success.
    outcomes: Array
    # (trials, recorded steps, inputs): what the success network reads.
    inputs: Array
    # (trials, recorded steps), false once the trial is over.
    reached: Array


def _random_options(rng: np.random.Generator, masks: Array) -> Array:
    """One legal option for each row of `masks`, all equally likely."""
    ranks = rng.integers(masks.sum(axis=1))
    legal_so_far = masks.cumsum(axis=1, dtype=np.int16)
    return np.asarray((legal_so_far > ranks[:, None]).argmax(axis=1))


def _run_batch(task: ExplainableTask, size: int, rng: np.random.Generator) -> Trials:
    # Above any training seed.
    seed = int(rng.integers(2**40, 2**50))
    env = task.batch_env(size, seed)
    env.reset()
    lead_ins = rng.integers(task.lead_in + 1, size=size)
    lead_ins *= rng.random(size) < _WITH_LEAD_IN
    # Steps since each trial began: negative during its lead-in.
    ages = -lead_ins

    keys = np.zeros(size, np.int64)
    first_options = np.zeros(size, np.int64)
    scores = np.zeros(size)
    outcomes = np.zeros(size, bool)
    reached = np.zeros((size, len(_RECORDED_STEPS)), bool)
    # Allocated once the first step has shown its width.
    inputs = np.zeros(0)

    running = np.arange(size)
    while len(running):
        states = task.states_of(env, running)
        age = ages[running]
        first = age == 0
        epsilon = np.select([age < 0, first], [task.wander, _RANDOM_START])
        exploring = rng.random(len(running)) < epsilon
        options = states.chosen.copy()
        options[exploring] = _random_options(rng, states.masks[exploring])

        recorded = np.isin(age, _RECORDED_STEPS)
        step_inputs = task.inputs(states.select(recorded), options[recorded], age[recorded])
        if not inputs.size:
            inputs = np.zeros((*reached.shape, step_inputs.shape[1]), np.float32)
        columns = np.searchsorted(_RECORDED_STEPS, age[recorded])
        inputs[running[recorded], columns] = step_inputs
        reached[running[recorded], columns] = True
        keys[running[first]] = states.keys[first]
        first_options[running[first]] = options[first]
        scores[running[first]] = states.scores[first, options[first]]

        # The episodes of finished trials step too, with any legal action.
        actions = np.zeros(env.masks.shape) if env.continuous else env.masks.argmax(axis=1)
        actions[running] = states.actions[np.arange(len(running)), options]
        transition = env.step(actions)
        ages += 1
        at_horizon = age + 1 == task.horizon
        done = (age >= 0) & (transition.terminated[running] | at_horizon)
        outcomes[running[done]] = task.succeeded(transition)[running[done]]
        running = running[~done]
    return Trials(keys, first_options, scores, outcomes, inputs, reached)


def run_trials(task: ExplainableTask, count: int, rng: np.random.Generator) -> Trials:
    """Each batch has a generator of its own, so the result does not depend on the threads."""
    sizes = [min(task.batch, count - start) for start in range(0, count, task.batch)]
    with ThreadPoolExecutor(min(cores(), _MAX_THREADS)) as pool:
        batches = list(pool.map(partial(_run_batch, task), sizes, rng.spawn(len(sizes))))
    fields = zip(*batches, strict=True)
    return Trials(*(np.concatenate(field) for field in fields))
