"""DQN's replay buffer."""

from typing import Generic, NamedTuple, TypeVar

import numpy as np

from redline.formats.arrays import Array, Arrays
from redline.learning.batch_env import BatchEnv, Transition

# NumPy's arrays as sampled, and JAX's inside an update.
ArrayT = TypeVar("ArrayT")


class Batch(NamedTuple, Generic[ArrayT]):
    """Sampled n-step transitions. Each field begins with the axes of the sample."""

    obs: ArrayT
    actions: ArrayT
    # The discounted sum of up to n rewards.
    returns: ArrayT
    # What the value of `next_obs` is multiplied by: 0 after a termination.
    discounts: ArrayT
    # Both are of n steps later.
    next_obs: ArrayT
    next_masks: ArrayT
    # False where a time limit cut in, since what followed then is not kept.
    valid: ArrayT


class ReplayBuffer:
    """A ring of the latest `capacity` steps, in arrays of (time, envs, ...).

    Each observation is stored once: the next one is in the next row.
    """

    def __init__(self, env: BatchEnv, capacity: int) -> None:
        self._num_envs = len(env.observations)
        self._length = capacity // self._num_envs
        shape = (self._length, self._num_envs)
        self._obs = np.zeros(shape + env.observations.shape[1:], env.observations.dtype)
        self._masks = np.zeros(shape + env.masks.shape[1:], bool)
        self._actions = np.zeros(shape, np.int32)
        self._rewards = np.zeros(shape, np.float32)
        self._terminated = np.zeros(shape, bool)
        self._truncated = np.zeros(shape, bool)
        self._added = np.zeros((), np.int64)

    def state(self) -> Arrays:
        """The live arrays, by their names in a checkpoint."""
        return {
            "replay.observations": self._obs,
            "replay.masks": self._masks,
            "replay.actions": self._actions,
            "replay.rewards": self._rewards,
            "replay.terminated": self._terminated,
            "replay.truncated": self._truncated,
            "replay.added": self._added,
        }

    def add(self, obs: Array, masks: Array, actions: Array, transition: Transition) -> None:
        """Store one step of every episode. `obs` and `masks` are those from before it."""
        row = self._added % self._length
        self._obs[row] = obs
        self._masks[row] = masks
        self._actions[row] = actions
        self._rewards[row] = transition.rewards
        self._terminated[row] = transition.terminated
        self._truncated[row] = transition.truncated
        self._added += 1

    def sample(
        self, rng: np.random.Generator, shape: tuple[int, ...], discount: float, n_steps: int
    ) -> Batch[Array] | None:
        """Draw an array of transitions, uniformly and with replacement. None until there are enough."""
        added = int(self._added)
        if added <= n_steps:
            return None
        oldest = max(added - self._length, 0)
        times = rng.integers(oldest, added - n_steps, shape)
        envs = rng.integers(self._num_envs, size=shape)

        returns = np.zeros(shape, np.float32)
        discounts = np.ones(shape, np.float32)
        valid = np.ones(shape, bool)
        for step in range(n_steps):
            rows = (times + step) % self._length
            returns += discounts * self._rewards[rows, envs]
            discounts *= np.float32(discount) * ~self._terminated[rows, envs]
            valid &= ~self._truncated[rows, envs] | (discounts == 0)

        rows = times % self._length
        next_rows = (times + n_steps) % self._length
        return Batch(
            obs=self._obs[rows, envs],
            actions=self._actions[rows, envs],
            returns=returns,
            discounts=discounts,
            next_obs=self._obs[next_rows, envs],
            next_masks=self._masks[next_rows, envs],
            valid=valid,
        )
