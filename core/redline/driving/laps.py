"""Timing a pilot round a track."""

from dataclasses import dataclass, replace

import numpy as np

from redline.driving.controllers.load import load_pilot
from redline.driving.setup import DIRECTIONS, build_world, new_simulation
from redline.driving.simulator import Simulator
from redline.driving.spec import Episode
from redline.driving.state import Ending
from redline.driving.tracks.track import Track
from redline.driving.vehicles.base import STEP_S
from redline.formats.number_text import number_table
from redline.kernels.jit import Array
from redline.learning.policy import Policy
from redline.results import Lap
from redline.spec.limits import MAX_ATTEMPT_STEPS
from redline.spec.options import LapRequest

# The same for every driver, whatever ended its episodes in training.
LOST_S = 2.0
_RETRY_OFFSET_M = 0.05
_RETRY_HEADING_RAD = 0.05
_CHUNK_STEPS = 8192


@dataclass(frozen=True)
class Attempt:
    number: int
    ending: Ending
    # A `TRACE` record for the start and for each step.
    trace: Array


@dataclass(frozen=True)
class LapEvaluator:
    """One policy's attempts at one track."""

    policy: Policy
    track: Track
    request: LapRequest

    def attempt(self, number: int, simulator: Simulator) -> Attempt:
        """Drive from rest on the start line. Attempts after the first start slightly off it."""
        # Training's episodes, with their margin from the walls, have no say here.
        world = build_world(self.policy.driving.model_copy(update={"episode": Episode()}), [self.track])
        rules = world.rules
        rules.start_poses, rules.start_direction = 1, DIRECTIONS[self.request.direction]
        rules.start_offset = _RETRY_OFFSET_M * (number > 1)
        rules.start_heading = _RETRY_HEADING_RAD * (number > 1)
        rules.goal, rules.max_episodes, rules.max_steps = (
            self.request.laps * self.track.length_m,
            1,
            MAX_ATTEMPT_STEPS,
        )
        rules.max_error, rules.lost_steps = np.inf, round(LOST_S / STEP_S)
        sim = new_simulation(world, self.policy.driving.seed + (number << 32), _CHUNK_STEPS)
        pilot = load_pilot(self.policy.driving, self.policy.arrays)
        chunks: list[Array] = []
        while not sim.drive.episodes:
            done = len(chunks) * _CHUNK_STEPS
            simulator.run(sim, pilot, done + _CHUNK_STEPS - 1)
            chunks.append(sim.trace[: sim.drive.steps - done + 1].copy())
        return Attempt(number, Ending(sim.drive.ending), np.concatenate(chunks))

    def best_attempt(self, simulator: Simulator) -> Attempt:
        """The first attempt that finishes, or else the one that got furthest, numbered as the last."""
        furthest: list[Attempt] = []
        for number in range(1, self.request.attempts + 1):
            attempt = self.attempt(number, simulator)
            if attempt.ending == Ending.FINISHED:
                return attempt
            furthest = [max([*furthest, attempt], key=lambda failure: failure.trace["travelled"].max())]
        return replace(furthest[0], number=self.request.attempts)

    def time_laps(self, attempt: Attempt) -> list[Lap]:
        """A record for each lap that was begun."""
        trace, length = attempt.trace, self.track.length_m
        furthest = np.maximum.accumulate(trace["travelled"])
        records = []
        first_step, began = 0, 0.0
        for lap in range(1, self.request.laps + 1):
            crossing = int(np.searchsorted(furthest, lap * length))
            crashed_there = crossing == len(trace) - 1 and attempt.ending != Ending.FINISHED
            completed = crossing < len(trace) and not crashed_there
            driven = trace[first_step + 1 : crossing + 1]
            ended = _crossing_time(trace["travelled"], crossing, lap * length) if completed else began
            share = (furthest[-1] - (lap - 1) * length) / length
            records.append(
                Lap(
                    track=self.request.track,
                    track_sha256=self.track.sha256,
                    simulator=self.request.simulator,
                    look=self.request.look,
                    direction=self.request.direction,
                    lap=lap,
                    completed=completed,
                    percent=100.0 if completed else min(round(100 * share, 2), 99.99),
                    seconds=round(ended - began, 3) if completed else None,
                    attempts=attempt.number,
                    max_deviation_m=round(np.abs(driven["offset"]).max(), 3),
                    mean_deviation_m=round(np.abs(driven["offset"]).mean(), 3),
                    mean_speed_m_s=round(driven["v"].mean(), 3),
                    ended="finished" if completed else attempt.ending.name.lower(),
                )
            )
            if not completed:
                break
            first_step, began = crossing, ended
        return records


def _crossing_time(travelled: Array, step: int, mark: float) -> float:
    overshoot = (travelled[step] - mark) / (travelled[step] - travelled[step - 1])
    return float((step - overshoot) * STEP_S)


def trace_csv(trace: Array) -> str:
    times = np.arange(len(trace)) * STEP_S
    columns = (times, trace["x"], trace["y"], np.arctan2(trace["sin"], trace["cos"]), trace["v"], trace["w"])
    return number_table("t,x,y,yaw,v,w", "%.2f,%.5f,%.5f,%.6f,%.6g,%.6g", np.column_stack(columns))
