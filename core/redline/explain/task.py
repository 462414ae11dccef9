"""What the explanation methods need to know about an agent at its task."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from redline.formats.arrays import Array
from redline.learning.batch_env import BatchEnv, Transition


class StateBatch(NamedTuple):
    """States in which the agent decides. An option is one of the choices that `labels` names."""

    # (states, features): what the success network reads of a state.
    features: Array
    # (states,) integers. States that `memory` counts as one share a key.
    keys: Array
    # (states, options), true where an option is legal.
    masks: Array
    # (states,): the option that the agent takes.
    chosen: Array
    # (states, options): the agent's own number for each option, such as its Q-value.
    scores: Array
    # (states, options, ...): the env's action for each option.
    actions: Array

    def select(self, rows: Array) -> "StateBatch":
        """The states that these indices or this mask pick."""
        return StateBatch(*(field[rows] for field in self))


class ExplainableTask(ABC):
    """An agent at its task, with a meaning of success.

    A trial follows the policy to some state, takes one option there, and follows the policy to an outcome.
    """

    # Completes "a 90% chance of ...".
    success: str
    # The steps for which a trial must last. None if it lasts to the episode's end.
    horizon: int | None
    # The most steps taken before a trial begins, and the share of them that are random.
    lead_in: int
    wander: float
    # How many trials fit the estimates, calibrate them, and test them.
    trials = (30_000, 10_000, 12_000)
    # How many are simulated at once.
    batch = 4096
    # The R of the introspection formula: None where there are no Q-values, and 0 to use the greatest one.
    final_reward: float | None
    # Whether the agent chooses at random among actions that it rates the same.
    random_ties = False
    # A name for each option.
    labels: list[str]

    @abstractmethod
    def batch_env(self, size: int, seed: int) -> BatchEnv:
        """A new env of `size` episodes."""

    @abstractmethod
    def states_of(self, env: Any, indices: Array, /) -> StateBatch:
        """The present states of these episodes, in an env that `batch_env` made."""

    @abstractmethod
    def succeeded(self, transition: Transition) -> Array:
        """(envs,), true where a trial that ends with this step is a success."""

    def option_features(self, features: Array, options: Array) -> Array:
        """(states, any): what the success network reads of one option in each state. One-hot by default."""
        return np.eye(len(self.labels), dtype=np.float32)[options]

    def inputs(self, states: StateBatch, options: Array, elapsed: Array) -> Array:
        """The success network's float32 inputs, (states, inputs).

        Args:
            states: where the agent decides.
            options: (states,), the option taken in each.
            elapsed: (states,) steps since each trial began.
        """
        rows = np.arange(len(options))
        option_scores = states.scores[rows, options]
        chosen_scores = states.scores[rows, states.chosen]
        on_policy = options == states.chosen
        log_elapsed = np.log1p(elapsed) * bool(self.horizon)
        extra = np.column_stack([option_scores, chosen_scores, on_policy, log_elapsed])
        option_features = self.option_features(states.features, options)
        return np.hstack([states.features, option_features, extra], dtype=np.float32)
