"""Q-learning and SARSA (Sutton and Barto, 2018, chapter 6), learning inside the simulator's compiled loop."""

import time
from typing import NamedTuple

import numpy as np

from redline.driving.batch_env import DrivingJob
from redline.driving.controllers.table import (
    EMPTY,
    Table,
    TableAgent,
    best_action,
    empty_policy,
    fallback_slot,
    find_slot,
    table_policy,
    trusted_slot,
)
from redline.driving.sensors.base import state_code
from redline.driving.setup import new_simulation
from redline.driving.simulator import Controller
from redline.driving.state import Ending, EpisodeState, failed
from redline.driving.step import advance, command_listed
from redline.driving.world import Simulation
from redline.formats.arrays import Array, Arrays
from redline.kernels.jit import inlined, kernel
from redline.kernels.records import RandomState, Record, array_of
from redline.kernels.rng import randint, random_state, spread, uniform
from redline.learning.trainer import Trainer, new_trainer
from redline.results import Training
from redline.spec.limits import MAX_TABLE_VALUES

_DECAY_STEPS = 1000
_EXPLORATION_STREAM = 1
# Between two looks at the clock.
_CHUNK_STEPS = 1 << 18


class LearnerParams(Record):
    learning_rate: float
    learning_rate_visits: float
    discount: float
    epsilon_decay: float
    epsilon_min: float
    on_policy: bool
    value_noise: bool
    first_visit_stores_reward: bool
    bootstrap_at_failure: bool


class LearnerState(Record):
    # The last decision: its state, where that and its fallback are in the table, and the action.
    code: int
    slot: int
    fallback_slot: int
    action: int
    # How many the table holds.
    states: int
    epsilon: float
    random: RandomState


class Learner(NamedTuple):
    table: Table
    params: LearnerParams
    state: LearnerState


@inlined
def td_target(reward: float, next_value: float, discount: float, terminated: bool) -> float:
    """The one-step return. Running out of time is not terminal, so it still bootstraps."""
    return reward if terminated else reward + discount * next_value


@inlined
def step_size(initial: float, halving_visits: float, visits: int) -> float:
    """Falls as 1 / visits. An infinite `halving_visits` keeps it at `initial`."""
    return initial / (1.0 + visits / halving_visits)


@inlined
def update(
    values: Array, visits: Array, action: int, params: LearnerParams, episode: EpisodeState, next_value: float
) -> None:
    """Move one pair's value toward what followed it. `values` and `visits` are one state's, by action."""
    at = np.uint64(action)
    if params.first_visit_stores_reward and visits[at] == 0:
        values[at] = episode.reward
    else:
        terminated = failed(episode) and not params.bootstrap_at_failure
        target = td_target(episode.reward, next_value, params.discount, terminated)
        rate = step_size(params.learning_rate, params.learning_rate_visits, visits[at])
        values[at] += rate * (target - values[at])
    visits[at] += 1


@inlined
def _learn(learner: Learner, episode: EpisodeState, next_value: float, next_fallback_value: float) -> None:
    table, params, last = learner
    slot = np.uint64(last.slot)
    update(table.values[slot], table.visits[slot], last.action, params, episode, next_value)
    if table.trust_visits:
        slot = np.uint64(last.fallback_slot)
        update(table.values[slot], table.visits[slot], last.action, params, episode, next_fallback_value)


@inlined
def _greatest(values: Array) -> float:
    top: float = values[0]
    for action in range(1, len(values)):
        top = values[action] if values[action] > top else top
    return top


@inlined
def _noisy_best(values: Array, state: LearnerState) -> int:
    """The thesis's exploration: the best action once each value has noise on the scale of them all."""
    scale = 0.0
    for value in values:
        scale = max(scale, abs(value))
    if scale == 0.0:
        return randint(state, len(values))
    best = 0
    top = -np.inf
    for action in range(len(values)):
        noisy = values[action] + spread(state, 0.5 * scale)
        if noisy > top:
            best = action
            top = noisy
    return best


@inlined
def _epsilon_greedy(values: Array, params: LearnerParams, state: LearnerState) -> int:
    if uniform(state) >= state.epsilon:
        return best_action(values, state)
    return _noisy_best(values, state) if params.value_noise else randint(state, len(values))


@inlined
def act(sim: Simulation, learner: Learner) -> bool:
    """Learn from the step just driven and choose the next. Pauses when the table needs more room."""
    table, params, state = learner
    episode = sim.state.episode
    code = state_code(sim.world.sensor, sim.readings)
    slot = find_slot(table.codes, code)
    fallback = fallback_slot(sim.world.sensor, table, sim.readings)
    values = table.values[np.uint64(trusted_slot(table, slot, fallback))]
    fallback_values = table.values[np.uint64(fallback)]
    if episode.steps % _DECAY_STEPS == 0 and state.epsilon > params.epsilon_min:
        state.epsilon = max(state.epsilon * params.epsilon_decay, params.epsilon_min)

    if episode.steps and not params.on_policy:
        _learn(learner, episode, _greatest(values), _greatest(fallback_values))
    action = _epsilon_greedy(values, params, state)
    if episode.steps and params.on_policy:
        _learn(learner, episode, values[action], fallback_values[action])

    command_listed(sim, action)
    state.code = code
    state.slot = slot
    state.fallback_slot = fallback
    state.action = action
    if table.codes[np.uint64(slot)] == EMPTY and episode.ending == Ending.RUNNING.value:
        table.codes[slot] = code
        state.states += 1
        return 2 * state.states < len(table.codes)
    return True


@kernel
def _train_fast(sim: Simulation, learner: Learner, until: int) -> None:
    while advance(sim, until) and act(sim, learner):
        pass


class TableTrainer(Trainer):
    def __init__(self, agent: TableAgent, job: DrivingJob) -> None:
        self._agent = agent
        self._simulator = job.simulator
        self._sim = new_simulation(job.spec, job.world(), job.seed)
        params = LearnerParams(
            learning_rate=agent.learning_rate,
            learning_rate_visits=agent.learning_rate_visits or np.inf,
            discount=agent.discount,
            epsilon_decay=agent.epsilon_decay,
            epsilon_min=agent.epsilon_min,
            on_policy=agent.on_policy,
            value_noise=agent.exploration == "value_noise",
            first_visit_stores_reward=agent.first_visit_stores_reward,
            bootstrap_at_failure=agent.bootstrap_at_failure,
        )
        state = LearnerState.blank(epsilon=agent.epsilon, random=random_state(job.seed, _EXPLORATION_STREAM))
        self._learner = Learner(agent.table(self._sim, empty_policy(len(job.spec.commands))), params, state)

    @property
    def steps(self) -> int:
        return int(self._sim.state.steps)

    def train(self, until: int) -> None:
        while True:
            controller = Controller(self._learner, act, _train_fast)
            self._simulator.run(self._sim, controller, min(until, self.steps + _CHUNK_STEPS), self.deadline)
            states = self._learner.state.states
            if states * len(self._sim.world.actions) > MAX_TABLE_VALUES:
                raise MemoryError(
                    f"the Q-table has outgrown {MAX_TABLE_VALUES:,} values; use fewer rows, or less noise"
                )
            if 2 * states >= len(self._learner.table.codes):
                self.load_policy(self.policy())
            if self.steps >= until or time.monotonic() >= self.deadline:
                return

    def load_policy(self, policy: Arrays) -> None:
        table = self._agent.table(self._sim, policy)
        state = self._learner.state
        state.states = len(policy["states"])
        state.slot = find_slot(table.codes, state.code)
        state.fallback_slot = fallback_slot(self._sim.world.sensor, table, self._sim.readings)
        self._learner = self._learner._replace(table=table)

    def policy(self) -> Arrays:
        return table_policy(self._learner.table)

    def _live_arrays(self) -> Arrays:
        return {
            "state": array_of(self._sim.state),
            "readings": self._sim.readings,
            "tally": array_of(self._sim.tally),
            "history": self._sim.history,
            "learner": array_of(self._learner.state),
        }

    def checkpoint(self) -> Arrays:
        return self.policy() | super().checkpoint()

    def restore(self, checkpoint: Arrays) -> None:
        super().restore(checkpoint)
        self.load_policy(checkpoint)

    def summary(self) -> Training:
        tally = self._sim.tally
        return Training(
            episodes=self._sim.state.episodes,
            first_lap_step=tally.first_lap_step or None,
            first_lap_episode=tally.first_lap_episode or None,
            final_epsilon=self._learner.state.epsilon,
            table_states=self._learner.state.states,
            table_size=int(np.count_nonzero(self.policy()["visits"])),
        )

    def history(self) -> Array:
        return self._sim.history[: self._sim.tally.used]


new_trainer.register(TableAgent, TableTrainer)
