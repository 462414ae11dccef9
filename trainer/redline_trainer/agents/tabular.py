"""Q-learning and SARSA, one step at a time."""

from typing import NamedTuple

import numpy as np

from redline.driving.controllers.table import (
    EMPTY,
    Table,
    acting_slot,
    advice_slot,
    best_action,
    find_slot,
    issue,
    state_of,
)
from redline.driving.referee import failed
from redline.driving.simulator import advance
from redline.driving.state import Ending, Simulation
from redline.kernels.jit import Array, Record, inlined, kernel, record_type
from redline.kernels.rng import randint, spread, uniform
from redline_trainer.agents.updates import step_size, td_target, toward

_DECAY_STEPS = 1000

SETTINGS = record_type(
    learning_rate="f8", learning_rate_visits="f8", discount="f8", epsilon_decay="f8", epsilon_min="f8",
    on_policy="?", value_noise="?", first_visit_stores_reward="?", bootstrap_at_failure="?",
)  # fmt: skip
# The last decision, and whatever else carries from one step to the next.
MIND = record_type(code="i8", slot="i8", adviser="i8", action="i8", states="i8", epsilon="f8", random="u8")


class Learner(NamedTuple):
    table: Table
    settings: Record
    mind: Record


@inlined
def _greatest(values: Array) -> float:
    top: float = values[0]
    for action in range(1, len(values)):
        top = values[action] if values[action] > top else top
    return top


@inlined
def _noisy_best(values: Array, mind: Record) -> int:
    """The thesis's exploration: the best action once each value has noise on the scale of them all."""
    scale = 0.0
    for value in values:
        scale = max(scale, abs(value))
    if scale == 0.0:
        return randint(mind, len(values))
    best, top = 0, -np.inf
    for action in range(len(values)):
        noisy = values[action] + spread(mind, 0.5 * scale)
        if noisy > top:
            best, top = action, noisy
    return best


@inlined
def choose(values: Array, settings: Record, mind: Record) -> int:
    if uniform(mind) >= mind.epsilon:
        return best_action(values, mind)
    return _noisy_best(values, mind) if settings.value_noise else randint(mind, len(values))


@inlined
def update(
    values: Array, visits: Array, action: int, settings: Record, drive: Record, next_value: float
) -> None:
    """Move one pair's value toward what followed it."""
    at = np.uint64(action)
    if settings.first_visit_stores_reward and visits[at] == 0:
        values[at] = drive.reward
    else:
        terminated = failed(drive) and not settings.bootstrap_at_failure
        target = td_target(drive.reward, next_value, settings.discount, terminated)
        rate = step_size(settings.learning_rate, settings.learning_rate_visits, visits[at])
        values[at] = toward(values[at], target, rate)
    visits[at] += 1


@inlined
def _learn(learner: Learner, drive: Record, next_value: float, next_advice: float) -> None:
    table, mind, settings = learner.table, learner.mind, learner.settings
    slot, adviser = np.uint64(mind.slot), np.uint64(mind.adviser)
    update(table.values[slot], table.visits[slot], mind.action, settings, drive, next_value)
    if table.trust_visits:
        update(table.values[adviser], table.visits[adviser], mind.action, settings, drive, next_advice)


@inlined
def respond(sim: Simulation, learner: Learner) -> bool:
    """Learn from the step just driven and choose the next. Pauses when the table needs more room."""
    drive, table, mind, settings = sim.drive, learner.table, learner.mind, learner.settings
    code = state_of(sim)
    slot = find_slot(table.codes, code)
    adviser = advice_slot(table, sim.readings)
    values, advice = (
        table.values[np.uint64(acting_slot(table, slot, adviser))],
        table.values[np.uint64(adviser)],
    )
    if drive.episode_steps % _DECAY_STEPS == 0 and mind.epsilon > settings.epsilon_min:
        mind.epsilon = max(mind.epsilon * settings.epsilon_decay, settings.epsilon_min)

    if drive.episode_steps and not settings.on_policy:
        _learn(learner, drive, _greatest(values), _greatest(advice))
    action = choose(values, settings, mind)
    if drive.episode_steps and settings.on_policy:
        _learn(learner, drive, values[action], advice[action])

    issue(table.commands, action, drive)
    mind.code, mind.slot, mind.adviser, mind.action = code, slot, adviser, action
    if table.codes[np.uint64(slot)] == EMPTY and drive.ending == Ending.RUNNING.value:
        table.codes[slot] = code
        mind.states += 1
        return bool(2 * mind.states < len(table.codes))
    return True


@kernel
def train_fast(sim: Simulation, learner: Learner, until: int) -> None:
    while advance(sim, until) and respond(sim, learner):
        pass
