"""What the explanation methods need to know about an agent at its task."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from redline.formats.arrays import Array
from redline.learning.batch_env import BatchEnv, Transition


class StateBatch(NamedTuple):
    """A batch of moments at which the agent decides."""

    features: Array
    # Moments that `memory` counts as one state share a key.
    keys: Array
    masks: Array
    chosen: Array
    # The agent's own number for each option, and the arena's action for it.
    scores: Array
    actions: Array


class ExplainableTask(ABC):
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
    labels: list[str]

    @abstractmethod
    def arena(self, size: int, seed: int) -> BatchEnv: ...

    @abstractmethod
    def situations(self, arena: Any, which: Array) -> StateBatch: ...

    @abstractmethod
    def succeeded(self, transition: Transition) -> Array: ...

    def option_features(self, features: Array, options: Array) -> Array:
        return np.eye(len(self.labels), dtype=np.float32)[options]

    def inputs(self, situations: StateBatch, options: Array, elapsed: Array) -> Array:
        """What the second value function reads about taking one option in each situation."""
        rows = np.arange(len(options))
        own, best = situations.scores[rows, options], situations.scores[rows, situations.chosen]
        extra = np.column_stack(
            [own, best, options == situations.chosen, np.log1p(elapsed) * bool(self.horizon)]
        )
        return np.hstack(
            [situations.features, self.option_features(situations.features, options), extra], dtype=np.float32
        )
