"""Timing a policy round a track."""

from dataclasses import dataclass, replace

import numpy as np

from redline.driving.setup import DIRECTIONS, build_world, new_simulation
from redline.driving.simulator import Simulator
from redline.driving.spec import DrivingSpec, Episode, driving_spec
from redline.driving.state import Ending
from redline.driving.tracks.track import Track
from redline.driving.world import Simulation
from redline.formats.arrays import Array
from redline.formats.number_text import number_table
from redline.learning.policy import Policy
from redline.results import Lap
from redline.spec.laps import LapRequest
from redline.spec.limits import MAX_ATTEMPT_STEPS

# The same for every driver, whatever ended its episodes in training.
LOST_S = 2.0
_RETRY_OFFSET_M = 0.05
_RETRY_HEADING_RAD = 0.05
_CHUNK_STEPS = 8192


@dataclass(frozen=True)
class Attempt:
    number: int
    ending: Ending
    # For the start and for each step: the fields of the car's state, `travelled`, `offset` and `cell`.
    trace: Array


def attempt_seed(spec: DrivingSpec, number: int) -> int:
    return spec.seed + (number << 32)


def lap_simulation(
    spec: DrivingSpec, track: Track, request: LapRequest, number: int, trace_steps: int = 0
) -> Simulation:
    """One episode, from rest on the start line. Attempts after the first start slightly off it."""
    # Training's episodes, with their margin from the walls, have no say here.
    world = build_world(spec.model_copy(update={"episode": Episode(lost_seconds=LOST_S)}), [track])
    episode = world.episode
    episode.start_poses = episode.max_episodes = 1
    episode.start_direction = DIRECTIONS[request.direction]
    episode.start_offset = _RETRY_OFFSET_M * (number > 1)
    episode.start_heading = _RETRY_HEADING_RAD * (number > 1)
    episode.goal = request.laps * track.length_m
    episode.max_steps = MAX_ATTEMPT_STEPS
    return new_simulation(spec, world, attempt_seed(spec, number), trace_steps)


def _flattened(rows: Array) -> Array:
    """`TraceRow` records, with the car's fields beside the others."""
    columns = {name: rows["car"][name] for name in rows["car"].dtype.names or ()}
    columns |= {name: rows[name] for name in ("travelled", "offset", "cell")}
    flat = np.empty(len(rows), [(name, column.dtype) for name, column in columns.items()])
    for name, column in columns.items():
        flat[name] = column
    return flat


@dataclass(frozen=True)
class LapEvaluator:
    """One policy's attempts at one track."""

    policy: Policy
    track: Track
    request: LapRequest

    def attempt(self, number: int, simulator: Simulator) -> Attempt:
        spec = driving_spec(self.policy)
        sim = lap_simulation(spec, self.track, self.request, number, _CHUNK_STEPS)
        controller = spec.agent.controller(sim, self.policy.arrays)
        chunks: list[Array] = []
        while not sim.state.episodes:
            done = len(chunks) * _CHUNK_STEPS
            simulator.run(sim, controller, done + _CHUNK_STEPS - 1)
            chunks.append(_flattened(sim.trace[: sim.state.steps - done + 1]))
        return Attempt(number, Ending(sim.state.episode.ending), np.concatenate(chunks))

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
        period = driving_spec(self.policy).period_s
        first_step = 0
        began = 0.0
        for lap in range(1, self.request.laps + 1):
            crossing = int(np.searchsorted(furthest, lap * length))
            crashed_there = crossing == len(trace) - 1 and attempt.ending != Ending.FINISHED
            completed = crossing < len(trace) and not crashed_there
            driven = trace[first_step + 1 : crossing + 1]
            ended = (
                period * _crossing_step(trace["travelled"], crossing, lap * length) if completed else began
            )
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
            first_step = crossing
            began = ended
        return records


def _crossing_step(travelled: Array, step: int, mark: float) -> float:
    overshoot = (travelled[step] - mark) / (travelled[step] - travelled[step - 1])
    return float(step - overshoot)


def trace_csv(spec: DrivingSpec, trace: Array) -> str:
    """The time, the pose, and the value in effect of each control."""
    names = [control.name for control in spec.vehicle.controls]
    times = np.arange(len(trace)) * spec.period_s
    pose = (trace["x"], trace["y"], np.arctan2(trace["sin"], trace["cos"]))
    time_format = "%.2f" if round(spec.period_s, 2) == spec.period_s else "%.3f"
    return number_table(
        ",".join(["t,x,y,yaw", *names]),
        f"{time_format},%.5f,%.5f,%.6f" + ",%.6g" * len(names),
        np.column_stack([times, *pose, *(trace[name] for name in names)]),
    )
