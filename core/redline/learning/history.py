"""A run's episodes, in bounded space."""

from redline.formats.arrays import Array
from redline.kernels.jit import inlined, kernel
from redline.kernels.records import Record

HISTORY_ENTRIES = 1024


class EpisodeTotals(Record):
    """An entry of a history: consecutive episodes, added up."""

    episodes: int
    steps: int
    reward: float
    failures: int


class Tally(Record):
    """How much of a history is used, and when the first lap was driven."""

    used: int
    per_entry: int
    first_lap_step: int
    first_lap_episode: int


@inlined
def _add(entry: EpisodeTotals, episodes: int, steps: int, reward: float, failures: int) -> None:
    entry.episodes += episodes
    entry.steps += steps
    entry.reward += reward
    entry.failures += failures


@kernel
def add_episodes(
    tally: Tally, history: Array, episodes: int, steps: int, reward: float, failures: int
) -> None:
    """A full history merges its entries in pairs, so it covers any run evenly."""
    if tally.used == 0 or history[tally.used - 1].episodes >= tally.per_entry:
        if tally.used == len(history):
            tally.used //= 2
            tally.per_entry = history[0].episodes + history[1].episodes
            for index in range(tally.used):
                later = history[2 * index + 1]
                history[index] = history[2 * index]
                _add(history[index], later.episodes, later.steps, later.reward, later.failures)
        entry = history[tally.used]
        entry.episodes = entry.steps = entry.failures = 0
        entry.reward = 0.0
        tally.used += 1
    _add(history[tally.used - 1], episodes, steps, reward, failures)
