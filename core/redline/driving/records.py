"""Notes taken while a car drives: episode history in bounded space, the first lap, and the trace."""

import numpy as np

from redline.driving.referee import failed
from redline.driving.state import Ending, Simulation
from redline.kernels.jit import Array, Record, inlined, kernel

HISTORY_ENTRIES = 1024


@inlined
def _set_entry(entry: Record, episodes: int, steps: int, reward: float, failures: int) -> None:
    entry.episodes, entry.steps, entry.reward, entry.failures = episodes, steps, reward, failures


@kernel
def add_episodes(
    tally: Record, history: Array, episodes: int, steps: int, reward: float, failures: int
) -> None:
    """A full history merges its entries in pairs, so it covers any run evenly."""
    if tally.used == 0 or history[tally.used - 1].episodes >= tally.per_entry:
        if tally.used == len(history):
            tally.used //= 2
            tally.per_entry = history[0].episodes + history[1].episodes
            for index in range(tally.used):
                a, b = history[2 * index], history[2 * index + 1]
                sums = (
                    a.episodes + b.episodes,
                    a.steps + b.steps,
                    a.reward + b.reward,
                    a.failures + b.failures,
                )
                _set_entry(history[index], *sums)
        _set_entry(history[tally.used], 0, 0, 0.0, 0)
        tally.used += 1
    last = history[tally.used - 1]
    _set_entry(
        last, last.episodes + episodes, last.steps + steps, last.reward + reward, last.failures + failures
    )


@inlined
def note_step(sim: Simulation, moved: float) -> None:
    drive, tally = sim.drive, sim.tally
    ended = drive.ending != Ending.RUNNING.value
    if tally.first_lap_step == 0:
        drive.unbroken = (
            0.0 if failed(drive) else drive.unbroken + moved / sim.world.spans[drive.track].length
        )
        if drive.unbroken >= 1.0:
            tally.first_lap_step, tally.first_lap_episode = drive.steps, drive.episodes + (not ended)
    if ended:
        add_episodes(tally, sim.history, 1, drive.episode_steps, drive.episode_reward, int(failed(drive)))


@inlined
def note_pose(sim: Simulation) -> None:
    if len(sim.trace):
        drive = sim.drive
        row = sim.trace[np.uint64(drive.episode_steps) % np.uint64(len(sim.trace))]
        row.x, row.y, row.cos, row.sin, row.v, row.w = (
            drive.x,
            drive.y,
            drive.cos,
            drive.sin,
            drive.v,
            drive.w,
        )
        row.travelled, row.offset, row.cell = drive.travelled, drive.offset, drive.cell
