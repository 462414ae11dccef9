"""Timing a policy round a track."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from redline.driving.lap_timer import LapTimer
from redline.driving.setup import DIRECTIONS, build_world, new_simulation
from redline.driving.simulator import Simulator
from redline.driving.spec import DrivingSpec, Episode, driving_spec
from redline.driving.state import Ending
from redline.driving.tracks.track import Track
from redline.driving.world import Simulation
from redline.formats.arrays import Array, Arrays
from redline.formats.number_text import number_table
from redline.kernels.records import array_of, assign_by_name
from redline.learning.policy import Policy
from redline.results import Lap
from redline.spec.laps import LapRequest
from redline.spec.limits import MAX_ATTEMPT_STEPS

# The same for every driver, whatever ended its episodes in training.
LOST_S = 2.0
_RETRY_OFFSET_M = 0.05
_RETRY_HEADING_RAD = 0.05
_CHUNK_STEPS = 8192
# A trace up to this long is kept while the best attempt is found, and a longer one is driven again.
_SHORT_TRACE_ROWS = 65_536
WHOLE_TRACE = MAX_ATTEMPT_STEPS + 1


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
    """One episode, from rest at the request's start. Attempts after the first start slightly off it."""
    # Training's episodes, with their margin from the walls and their variety, have no say here.
    world = build_world(
        spec.model_copy(update={"episode": Episode(lost_seconds=LOST_S), "vary": {}}), [track]
    )
    episode = world.episode
    episode.start_poses = episode.max_episodes = 1
    episode.start_share = request.start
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

    def laps(self, simulator: Simulator) -> list[Lap]:
        """A record for each lap that the best attempt began. No trace is kept."""
        return self._driven(simulator, keep_rows=0).laps()

    def trace_chunks(self, simulator: Simulator) -> Iterator[Array]:
        """The best attempt's trace in order. The simulator must repeat a drive exactly."""
        number = 1
        if self.request.attempts > 1:
            best = self._driven(simulator, _SHORT_TRACE_ROWS).best
            if len(best.trace):
                yield from np.split(best.trace, range(_CHUNK_STEPS, len(best.trace), _CHUNK_STEPS))
                return
            number = int(best.progress.attempt)
        attempt = _RunningAttempt(self, number, keep_rows=0)
        while not attempt.ended:
            yield attempt.drive(simulator)

    def attempt(self, number: int, simulator: Simulator) -> Attempt:
        attempt = _RunningAttempt(self, number, WHOLE_TRACE)
        while not attempt.ended:
            attempt.drive(simulator)
        return Attempt(number, Ending(attempt.timer.progress.ending), attempt.timer.trace)

    def best_attempt(self, simulator: Simulator) -> Attempt:
        """The first attempt that finishes, or else the one that got furthest, numbered as the last."""
        drive = self._driven(simulator, WHOLE_TRACE)
        return Attempt(drive.attempts, Ending(drive.best.progress.ending), drive.best.trace)

    def time_laps(self, attempt: Attempt) -> list[Lap]:
        """A record for each lap that was begun."""
        timer = self.new_timer(attempt.number, keep_rows=0)
        timer.add(attempt.trace, attempt.ending)
        return self.records(timer, attempt.number)

    def _driven(self, simulator: Simulator, keep_rows: int) -> "LapDrive":
        drive = LapDrive(self, keep_rows)
        while not drive.done:
            drive.advance(simulator)
        return drive

    def new_timer(self, number: int, keep_rows: int) -> LapTimer:
        period_s = driving_spec(self.policy).period_s
        return LapTimer(number, self.request.laps, self.track.length_m, period_s, keep_rows)

    def records(self, timer: LapTimer, attempts: int) -> list[Lap]:
        progress = timer.progress
        length = self.track.length_m
        records = []
        for before, figures in enumerate(timer.figures[: progress.completed + 1]):
            completed = bool(before < progress.completed)
            share = (progress.furthest - before * length) / length
            records.append(
                Lap(
                    track=self.request.track,
                    track_sha256=self.track.sha256,
                    simulator=self.request.simulator,
                    look=self.request.look,
                    direction=self.request.direction,
                    start=self.request.start,
                    lap=before + 1,
                    completed=completed,
                    percent=100.0 if completed else min(round(100 * share, 2), 99.99),
                    seconds=round(float(figures.seconds), 3) if completed else None,
                    attempts=attempts,
                    max_deviation_m=round(figures.max_deviation, 3),
                    mean_deviation_m=round(figures.mean_deviation, 3),
                    mean_speed_m_s=round(figures.mean_speed, 3),
                    ended="finished" if completed else Ending(progress.ending).name.lower(),
                )
            )
        return records


class _RunningAttempt:
    def __init__(self, evaluator: LapEvaluator, number: int, keep_rows: int) -> None:
        spec = driving_spec(evaluator.policy)
        self._sim = lap_simulation(spec, evaluator.track, evaluator.request, number, _CHUNK_STEPS)
        self._controller = spec.agent.controller(self._sim, evaluator.policy.arrays)
        self.timer = evaluator.new_timer(number, keep_rows)

    @property
    def ended(self) -> bool:
        return bool(self._sim.state.episodes)

    @property
    def share(self) -> float:
        """Of the distance asked for."""
        return min(max(float(self.timer.progress.furthest / self._sim.world.episode.goal), 0.0), 1.0)

    def drive(self, simulator: Simulator, deadline: float = math.inf) -> Array:
        """The next rows of the trace, at most as far as the end of the simulation's ring."""
        sim = self._sim
        ring_start = int(self.timer.progress.rows) // _CHUNK_STEPS * _CHUNK_STEPS
        simulator.run(sim, self._controller, ring_start + _CHUNK_STEPS - 1, deadline)
        rows = _flattened(sim.trace[self.timer.progress.rows - ring_start : sim.state.steps + 1 - ring_start])
        self.timer.add(rows, Ending(sim.state.episode.ending))
        return rows

    def live_arrays(self) -> Arrays:
        sim = self._sim
        parts = {"state": array_of(sim.state), "readings": sim.readings, "frame": sim.frame, "obs": sim.obs}
        return parts | {f"controller.{name}": part for name, part in self._controller.live_arrays.items()}


class LapDrive:
    """An evaluator's attempts under way. It can stop after any step and carry on in another process."""

    def __init__(self, evaluator: LapEvaluator, keep_rows: int, state: Arrays | None = None) -> None:
        self._evaluator = evaluator
        self._keep_rows = keep_rows
        self.done = False
        self.attempts = int(state["attempts"]) if state else 1
        self._share_before = float(state["share_before"]) if state else 0.0
        self._attempt = _RunningAttempt(evaluator, self.attempts, keep_rows)
        # Of the attempts that have ended.
        self.best = evaluator.new_timer(0, keep_rows)
        if state:
            self.best.restore(state, "best")
            self._attempt.timer.restore(state, "timer")
            for name, part in self._attempt.live_arrays().items():
                assign_by_name(part, state[name])

    @property
    def share(self) -> float:
        """It never falls: each attempt counts toward what those before it left."""
        return self._share_before + (1 - self._share_before) * self._attempt.share

    def advance(self, simulator: Simulator, deadline: float = math.inf) -> None:
        """Drives at least a step, and at most a chunk."""
        self._attempt.drive(simulator, deadline)
        if not self._attempt.ended:
            return
        timer = self._attempt.timer
        finished = timer.progress.ending == Ending.FINISHED
        if finished or timer.progress.furthest > self.best.progress.furthest:
            self.best = timer
        self.done = finished or self.attempts == self._evaluator.request.attempts
        if not self.done:
            self._share_before = self.share
            self.attempts += 1
            self._attempt = _RunningAttempt(self._evaluator, self.attempts, self._keep_rows)

    def state(self) -> Arrays:
        """Views, which hold until the next `advance`."""
        counts = {"attempts": np.array(self.attempts), "share_before": np.array(self._share_before)}
        timers = self.best.state("best") | self._attempt.timer.state("timer")
        return counts | timers | self._attempt.live_arrays()

    def laps(self) -> list[Lap]:
        return self._evaluator.records(self.best, self.attempts)


def trace_csv(spec: DrivingSpec, trace: Array, first_step: int = 0, *, header: bool = True) -> str:
    """The time, the pose, and the value in effect of each control. `trace` may be a chunk."""
    names = [control.name for control in spec.vehicle.controls]
    times = np.arange(first_step, first_step + len(trace)) * spec.period_s
    pose = (trace["x"], trace["y"], np.arctan2(trace["sin"], trace["cos"]))
    time_format = "%.2f" if round(spec.period_s, 2) == spec.period_s else "%.3f"
    text = number_table(
        ",".join(["t,x,y,yaw", *names]),
        f"{time_format},%.5f,%.5f,%.6f" + ",%.6g" * len(names),
        np.column_stack([times, *pose, *(trace[name] for name in names)]),
    )
    return text if header else text.partition("\n")[2]
