"""What the run loop needs from an agent in training."""

from abc import ABC, abstractmethod

from redline.formats.arrays import Array, Arrays
from redline.results import Training
from redline.spec.agents import NetworkAgent


class Trainer(ABC):
    """Its result depends on the steps trained alone, never on how they were split into calls."""

    # The share used of a budget in seconds. Schedules follow it wherever it is ahead of the steps.
    clock = 0.0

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
        """The learned values, as a pilot takes them."""

    @abstractmethod
    def load_policy(self, policy: Arrays) -> None:
        """Learn on from another run's policy."""

    @abstractmethod
    def summary(self) -> Training: ...

    @abstractmethod
    def history(self) -> Array:
        """`EPISODES` records."""

    def _live_arrays(self) -> Arrays:
        """The state that training changes in place, random state included."""
        return {}

    def checkpoint(self) -> Arrays:
        """Everything that `restore` needs to carry on exactly."""
        return {name: part.copy() for name, part in self._live_arrays().items()}

    def restore(self, checkpoint: Arrays) -> None:
        for name, part in self._live_arrays().items():
            part[...] = checkpoint[name]
