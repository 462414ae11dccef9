"""What the run loop needs from an agent in training."""

import math
from abc import ABC, abstractmethod
from functools import singledispatch
from typing import Any, Protocol

from redline.formats.arrays import Array, Arrays
from redline.kernels.records import assign_by_name
from redline.learning.batch_env import BatchEnv
from redline.results import Training
from redline.spec.agents import Agent, NetworkAgent


class Trainer(ABC):
    """Its result depends on the steps trained alone, never on how they were split into calls."""

    # The share used of a budget in seconds. Schedules follow it wherever it is ahead of the steps.
    clock = 0.0

    # On `time.monotonic`. Past it, `train` may return early, at a point where `checkpoint` is exact.
    deadline = math.inf

    def _schedule_steps(self, agent: NetworkAgent) -> float:
        return max(self.steps, self.clock * agent.decay_steps)

    @property
    @abstractmethod
    def steps(self) -> int: ...

    @property
    def spent(self) -> float:
        """The share used of a budget that is not in steps or seconds."""
        return 0.0

    @abstractmethod
    def train(self, until: int) -> None:
        """Learn until the step count reaches `until`. With nothing to do, it compiles for JAX."""

    @abstractmethod
    def policy(self) -> Arrays:
        """The learned values, as a controller takes them."""

    @abstractmethod
    def load_policy(self, policy: Arrays) -> None:
        """Learn on from another run's policy."""

    @abstractmethod
    def summary(self) -> Training: ...

    @abstractmethod
    def history(self) -> Array:
        """`EpisodeTotals` records."""

    def _live_arrays(self) -> Arrays:
        """The state that training changes in place, random state included."""
        return {}

    def checkpoint(self) -> Arrays:
        """Everything that `restore` needs to carry on exactly. It is no copy: save it before training on."""
        return dict(self._live_arrays())

    def restore(self, checkpoint: Arrays) -> None:
        """By name, so that an array or a field which the checkpoint lacks keeps its first value."""
        for name, part in self._live_arrays().items():
            if name in checkpoint:
                assign_by_name(part, checkpoint[name])


class Job(Protocol):
    """What a task gives an agent to learn from. Driving's `DrivingJob` has more."""

    @property
    def seed(self) -> int: ...

    def batch_env(self, size: int) -> BatchEnv: ...


@singledispatch
def new_trainer(agent: Agent, job: Any) -> Trainer:
    """An agent that learns gives its trainer with `@new_trainer.register`. `job` is a `Job`."""
    raise NotImplementedError(f"no trainer is registered for the agent {agent.kind}")
