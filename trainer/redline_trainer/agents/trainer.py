"""What the run loop needs from an agent in training."""

from typing import Protocol

from redline.arrays import Arrays
from redline.compiled import Array
from redline.results import Training


class Trainer(Protocol):
    """Its result depends on the steps trained alone, never on how they were split into calls."""

    @property
    def steps(self) -> int: ...

    @property
    def spent(self) -> float:
        """The share used of a budget that is not in steps or seconds."""
        return 0.0

    def train(self, until: int) -> None:
        """Learn until the step count reaches `until`. Even with nothing to do, this compiles."""

    def policy(self) -> Arrays:
        """The learned values, as a pilot takes them."""

    def adopt(self, policy: Arrays) -> None:
        """Learn on from another run's policy."""

    def checkpoint(self) -> Arrays:
        """Everything that `restore` needs to carry on exactly, random state included."""

    def restore(self, checkpoint: Arrays) -> None: ...

    def summary(self) -> Training: ...

    def history(self) -> Array:
        """`EPISODES` records."""
