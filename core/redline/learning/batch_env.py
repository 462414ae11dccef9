"""What DQN and PPO learn in: a batch of episodes of any task."""

from typing import NamedTuple, Protocol

from redline.formats.arrays import Array, Arrays
from redline.results import Training


class Transition(NamedTuple):
    rewards: Array
    terminated: Array
    truncated: Array
    # What followed each action, before any new episode began.
    observations: Array


class BatchEnv(Protocol):
    # A row for each episode under way. Both change in place.
    observations: Array
    masks: Array
    # If true, an action is a number within ±1 for each column of `masks`.
    continuous: bool

    def reset(self) -> None: ...

    def step(self, actions: Array) -> Transition:
        """Episodes that end begin again at once."""

    def state(self) -> Arrays:
        """The live arrays that a checkpoint copies and a restore writes into."""

    def summary(self) -> Training: ...

    def history(self) -> Array: ...
