"""A ring of the latest steps of a batch of episodes. Each observation is stored once."""

from typing import NamedTuple

import numpy as np

from redline.formats.arrays import Array, Arrays
from redline.learning.batch_env import BatchEnv, Transition


class Batch(NamedTuple):
    observations: Array
    actions: Array
    returns: Array
    # What the later observation's value is multiplied by: 0 after a termination.
    discounts: Array
    later: Array
    later_masks: Array
    # 0 where a time limit cut in, since what followed then is not kept.
    weights: Array


class Replay:
    def __init__(self, arena: BatchEnv, capacity: int) -> None:
        size = len(arena.observations)
        self._length = capacity // size
        like = {"observations": arena.observations, "masks": arena.masks}
        like |= {"actions": np.zeros(size, np.int32), "rewards": np.zeros(size, np.float32)}
        like |= {"terminated": np.zeros(size, bool), "truncated": np.zeros(size, bool)}
        self._ring = {name: np.zeros((self._length, *row.shape), row.dtype) for name, row in like.items()}
        self._added = np.zeros((), np.int64)

    def state(self) -> Arrays:
        return {f"replay.{name}": part for name, part in self._ring.items()} | {"replay.added": self._added}

    def add(self, observations: Array, masks: Array, actions: Array, transition: Transition) -> None:
        for part, row in zip(
            self._ring.values(), (observations, masks, actions, *transition[:3]), strict=True
        ):
            part[self._added % self._length] = row
        self._added += 1

    def sample(
        self, rng: np.random.Generator, shape: tuple[int, int], discount: float, lookahead: int
    ) -> Batch | None:
        """Returns over up to `lookahead` steps. None until there are enough."""
        ring, added = self._ring, int(self._added)
        if added <= lookahead:
            return None
        times = rng.integers(max(added - self._length, 0), added - lookahead, shape)
        envs = rng.integers(ring["actions"].shape[1], size=shape)
        returns, discounts, usable = (
            np.zeros(shape, np.float32),
            np.ones(shape, np.float32),
            np.ones(shape, bool),
        )
        for ahead in range(lookahead):
            at = ((times + ahead) % self._length, envs)
            returns += discounts * ring["rewards"][at]
            discounts *= np.float32(discount) * ~ring["terminated"][at]
            usable &= ~ring["truncated"][at] | (discounts == 0)
        first, last = (times % self._length, envs), ((times + lookahead) % self._length, envs)
        later = ring["observations"][last], ring["masks"][last]
        return Batch(ring["observations"][first], ring["actions"][first], returns, discounts, *later, usable)
