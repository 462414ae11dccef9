"""SplitMix64 random numbers. The whole state is the `random` field of a record, so it checkpoints."""

from typing import Protocol

import numpy as np

from redline.kernels.jit import inlined
from redline.kernels.records import RandomState


class Random(Protocol):
    random: RandomState


def random_state(seed: int, stream: int) -> np.uint64:
    """Independent starting states for each use of one seed."""
    state: np.uint64 = np.random.SeedSequence([seed, stream]).generate_state(1, np.uint64)[0]
    return state


@inlined
def uniform(owner: Random) -> float:
    """A number in [0, 1)."""
    owner.random += np.uint64(0x9E3779B97F4A7C15)
    bits = owner.random
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(11))) * 2.0**-53


@inlined
def spread(owner: Random, half_width: float) -> float:
    """A number within ± `half_width`."""
    return (2.0 * uniform(owner) - 1.0) * half_width


@inlined
def randint(owner: Random, count: int) -> int:
    """A whole number below `count`."""
    return int(uniform(owner) * count)


@inlined
def normal(owner: Random) -> float:
    """Close to a standard normal number, and the same on every machine."""
    return spread(owner, 1.0) + spread(owner, 1.0) + spread(owner, 1.0)
