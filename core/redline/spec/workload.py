"""What an iteration of DQN or PPO costs, from its settings alone: how it is cut up, and what it holds."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from redline.formats.layers import layers

# An iteration's learning is one call if it fits these. A core does about 60 billion operations a second.
_WHOLE_OPERATIONS = 70e9
_WHOLE_BYTES = 450e6
# Otherwise each call takes a slice of a batch that fits these.
_SLICE_OPERATIONS = 20e9
_SLICE_BYTES = 64e6
# Adam's step is bound by memory. These are the operations that would take as long.
_STEP_OPERATIONS = 2e6
_STEP_OPERATIONS_PER_WEIGHT = 200
# The allocator keeps freed layers for reuse, up to about this much.
_RETAINED_BYTES = 380_000_000


class Spaces(NamedTuple):
    """What a task shows a network, and how many outputs it asks for."""

    observation_shape: tuple[int, ...]
    observation_itemsize: int
    outputs: int

    @property
    def observation_bytes(self) -> int:
        return math.prod(self.observation_shape) * self.observation_itemsize


@dataclass(frozen=True)
class Workload:
    """One iteration. A row is one observation, on its way through the networks."""

    spaces: Spaces
    hidden: tuple[int, ...]
    envs: int
    # Gradient steps, and the rows of each.
    updates: int
    batch: int
    # Networks that are trained, and those that are only evaluated, for each row of a batch.
    trained: int
    evaluated: int
    # Copies of each trained weight in the learner's state, Adam's two moments among them.
    copies: int
    # The replay or the rollout.
    experience_bytes: int
    # Learning in one call evaluates this many rows at once, and holds this much beside the experience.
    whole_rows: int
    whole_bytes: int

    @property
    def _weights(self) -> int:
        sizes = layers(self.spaces.observation_shape, self.hidden, self.spaces.outputs)
        return self.trained * sum((each.inputs + 1) * each.units for each in sizes)

    @property
    def _row_operations(self) -> int:
        sizes = layers(self.spaces.observation_shape, self.hidden, self.spaces.outputs)
        forward = 2 * sum(each.places * each.inputs * each.units for each in sizes)
        return forward * (3 * self.trained + self.evaluated)

    @property
    def _forward_bytes(self) -> int:
        """A row's inputs and activations in one network."""
        sizes = layers(self.spaces.observation_shape, self.hidden, self.spaces.outputs)
        return 4 * sum(each.places * (each.inputs + each.units) for each in sizes)

    @property
    def _row_bytes(self) -> int:
        return self._forward_bytes * (2 * self.trained + self.evaluated)

    @property
    def _one_call_bytes(self) -> int:
        return self.whole_bytes + max(self.whole_rows * self._forward_bytes, self.batch * self._row_bytes)

    @property
    def is_whole(self) -> bool:
        """Whether an iteration learns in one call."""
        step = _STEP_OPERATIONS + _STEP_OPERATIONS_PER_WEIGHT * self._weights
        operations = self.updates * (self.batch * self._row_operations + step)
        return operations <= _WHOLE_OPERATIONS and self._one_call_bytes <= _WHOLE_BYTES

    @property
    def slice_rows(self) -> int:
        """The most rows in a call, if it learns in many."""
        rows = min(_SLICE_OPERATIONS / self._row_operations, _SLICE_BYTES / self._row_bytes)
        return max(int(rows), 1)

    @property
    def checkpoint_bytes(self) -> int:
        """At its largest, which is in mid-iteration with a sum of gradients."""
        envs = self.envs * (self.spaces.observation_bytes + 2048)
        return self.experience_bytes + envs + 4 * self._weights * (self.copies + 1)

    @property
    def memory_bytes(self) -> int:
        """Its state, and the larger of what resuming and training add to it."""
        learner = 4 * self._weights * self.copies
        resuming = self.checkpoint_bytes + learner
        acting = self.envs * (3 * self.spaces.observation_bytes + self._forward_bytes)
        activations = self._one_call_bytes if self.is_whole else self.slice_rows * self._row_bytes
        # An update makes a new state beside the old, from gradients and their clipped copy.
        learning = learner + 3 * 4 * self._weights + activations
        retained = min(5 * learner, _RETAINED_BYTES)
        return self.checkpoint_bytes + max(resuming, acting + learning) + retained
