"""The reference PID: the quickest that a search finds to finish, for one car on one circuit."""

from dataclasses import dataclass, field
from functools import lru_cache
from itertools import product
from threading import Lock
from typing import NamedTuple, Self

import numpy as np

from redline.driving.controllers.pid import pid_pilot
from redline.driving.laps import LOST_S, LapEvaluator
from redline.driving.setup import DIRECTIONS, NEVER, build_world, new_drives, new_simulation
from redline.driving.simulator import FastSimulator
from redline.driving.spec import DrivingSpec, Episode
from redline.driving.state import Ending, Simulation
from redline.driving.tracks.track import Track
from redline.driving.vehicles.base import STEP_S
from redline.driving.vehicles.presets import CARS
from redline.learning.policy import Policy
from redline.results import Lap, Run
from redline.spec.limits import MAX_ATTEMPT_STEPS
from redline.spec.options import LapRequest

# Of the top speed, tried in turn until some settings finish.
_SPEED_SHARES = (1.0, 0.87, 0.76, 0.66, 0.57, 0.5, 0.43, 0.37, 0.31, 0.25, 0.18, 0.12, 0.06)
# The likeliest come first, since a long track has time for only a few.
_GAINS = ((4.0, 0.1), (1.0, 0.1), (16.0, 0.1), (2.0, 0.3), (8.0, 0.6), (4.0, 1.5), (12.0, 2.0), (0.4, 0.0))
_ROWS = (60, 14, 9, 22, 6, 35, 120)
_SECTORS = (5, 2, 4, 7)
# Rows 0 and 1 see nothing.
_ROW_RANGE = (2, 239)
# What the search may spend once a lap is finished. It counts steps, so every machine finds the same.
_BUDGET_STEPS = 2_000_000
_FEWEST_LAPS = 16
# What a trial's set-up, and a step with a laser, cost in steps with a camera.
_SETUP_STEPS = 1500
_LASER_COST = 6
_ELITES = 4
_MUTATION_SIZES = (0.1, 0.3, 1.0)


@dataclass(frozen=True)
class Conditions:
    """What the reference shares with the lap that it is set beside."""

    car: str
    top_speed: float
    direction: str = "forward"
    sensor_noise: float = 0.0
    command_delay: int = 0
    # The last is timed: 1 for a lap from rest, 2 for a flying one.
    laps: int = 1

    @classmethod
    def of(cls, run: Run, lap: Lap) -> Self:
        spec = run.spec
        speeds = [CARS[spec["car"]].top_speed]
        # Only the planar car can be given more than its top speed.
        if spec["agent"]["kind"] == "pid":
            speeds.append(spec["agent"]["speed"])
        elif not isinstance(spec["actions"], str):
            speeds += [v for v, _ in spec["actions"]]
        return cls(
            spec["car"],
            max(speeds),
            lap.direction,
            spec["sensor_noise"],
            spec["command_delay"],
            min(lap.lap, 2),
        )

    @property
    def has_camera(self) -> bool:
        return self.car != "turtlebot"


class Settings(NamedTuple):
    speed: float
    proportional: float
    integral: float
    derivative: float
    # The watched row, or the number of the laser's sectors.
    view: int


@dataclass(frozen=True)
class Reference:
    seconds: float
    # Running this spec drives the same lap.
    spec: DrivingSpec

    @property
    def settings(self) -> str:
        gains = "{speed:g} m/s, P {proportional:g}, I {integral:g}, D {derivative:g}"
        perception = self.spec.perception
        view = f"{perception.sectors} sectors" if perception.kind == "laser" else f"row {self.spec.rows[0]}"
        return f"{gains.format(**self.spec.agent.model_dump())}, {view}"


def _spec(conditions: Conditions, settings: Settings) -> DrivingSpec:
    agent = settings._asdict()
    view = agent.pop("view")
    return DrivingSpec.checked(
        car=conditions.car,
        agent={"kind": "pid", **agent},
        perception={"rows": [view]} if conditions.has_camera else {"kind": "laser", "sectors": view},
        sensor_noise=conditions.sensor_noise,
        command_delay=conditions.command_delay,
    )


class _Trials:
    """First attempts, as `LapEvaluator` drives them, but with no trace and with each world built once."""

    def __init__(self, track: Track, conditions: Conditions) -> None:
        self._track = track
        self._conditions = conditions
        self._goal = conditions.laps * track.length_m
        self._simulations: dict[int, Simulation] = {}
        self._step_cost = 1 if conditions.has_camera else _LASER_COST
        spec = _spec(conditions, Settings(conditions.top_speed, 0, 0, 0, _SECTORS[0]))
        self._pilot = pid_pilot(spec)
        self._start = new_drives(1, spec.seed + (1 << 32))
        self._tried: set[Settings] = set()
        # The quickest so far, first, each after its time in steps.
        self.elites: list[tuple[float, Settings]] = []
        # Counted from the first trial that finished.
        self.spent = 0

    @property
    def budget(self) -> float:
        return max(_BUDGET_STEPS, _FEWEST_LAPS * self._step_cost * self.elites[0][0])

    def _simulation(self, settings: Settings) -> Simulation:
        if settings.view not in self._simulations:
            spec = _spec(self._conditions, settings).model_copy(update={"episode": Episode()})
            world = build_world(spec, [self._track])
            rules = world.rules
            rules.start_poses = rules.max_episodes = 1
            rules.start_direction = DIRECTIONS[self._conditions.direction]
            rules.start_offset = rules.start_heading = 0.0
            rules.goal = self._goal
            rules.max_steps = MAX_ATTEMPT_STEPS
            rules.lost_steps = round(LOST_S / STEP_S)
            self._simulations[settings.view] = new_simulation(world, 0)
        return self._simulations[settings.view]._replace(drive=self._start.copy()[0])

    def drive(self, settings: Settings) -> None:
        if self.elites:
            self.spent += _SETUP_STEPS
        if settings in self._tried:
            return
        self._tried.add(settings)
        sim = self._simulation(settings)
        for name in ("speed", "proportional", "integral", "derivative"):
            self._pilot.memory[name] = getattr(settings, name)
        FastSimulator().run(sim, self._pilot, NEVER)
        drive = sim.drive
        if drive.ending == Ending.FINISHED:
            overshoot = (drive.travelled - self._goal) / (drive.v * STEP_S)
            self.elites = sorted([*self.elites, (drive.steps - overshoot, settings)])[:_ELITES]
        if self.elites:
            self.spent += self._step_cost * drive.steps


def _mutated(settings: Settings, conditions: Conditions, rng: np.random.Generator) -> Settings:
    """Rounded, so that the settings shown are the settings driven."""
    size = _MUTATION_SIZES[rng.integers(len(_MUTATION_SIZES))]
    speed, proportional, integral, derivative, view = rng.normal(0, size, 5).tolist()
    derivative = settings.derivative + (0.2 + 0.5 * settings.derivative) * derivative
    if conditions.has_camera:
        view = min(max(round(settings.view * 1.6**view), _ROW_RANGE[0]), _ROW_RANGE[1])
    else:
        view = min(max(round(settings.view + 2 * view), min(_SECTORS)), max(_SECTORS))
    return Settings(
        # A slower speed seldom gives a quicker lap, so the changes lean upward.
        speed=min(float(f"{settings.speed * 1.04 ** (speed + size):.3g}"), conditions.top_speed),
        proportional=min(round(settings.proportional * 2**proportional, 2), 1000),
        integral=round(max(0.0, settings.integral + integral - 0.5 * size), 2),
        derivative=round(min(max(0.0, derivative), 1000), 2),
        view=view,
    )


def _search(track: Track, conditions: Conditions) -> Settings | None:
    """A grid at ever lower speeds until a lap is finished, then seeded mutations of the quickest."""
    trials = _Trials(track, conditions)
    views = _ROWS if conditions.has_camera else _SECTORS
    for share in _SPEED_SHARES:
        speed = conditions.top_speed if share == 1 else float(f"{share * conditions.top_speed:.3g}")
        for (proportional, derivative), view in product(_GAINS, views):
            trials.drive(Settings(speed, proportional, 0.0, derivative, view))
            if trials.elites and trials.spent > trials.budget / 2:
                break
        if trials.elites:
            break
    else:
        return None
    rng = np.random.default_rng(0)
    while trials.spent < trials.budget:
        _, parent = trials.elites[rng.integers(len(trials.elites))]
        trials.drive(_mutated(parent, conditions, rng))
    return trials.elites[0][1]


def _timed(track: Track, conditions: Conditions, settings: Settings) -> Reference | None:
    spec = _spec(conditions, settings)
    request = LapRequest.checked(track="reference", direction=conditions.direction, laps=conditions.laps)
    evaluator = LapEvaluator(Policy(spec, {}), track, request)
    seconds = evaluator.time_laps(evaluator.best_attempt(FastSimulator()))[-1].seconds
    return Reference(seconds, spec) if seconds else None


@dataclass
class _Entry:
    searched: bool = False
    reference: Reference | None = None
    lock: Lock = field(default_factory=Lock)


@lru_cache(maxsize=4096)
def _entry(track_sha256: str, conditions: Conditions) -> _Entry:
    """By the hash, so that the cache keeps no track alive and serves every copy of one."""
    return _Entry()


def reference_pid(track: Track, conditions: Conditions) -> Reference | None:
    """None if no PID finishes."""
    entry = _entry(track.sha256, conditions)
    with entry.lock:
        if not entry.searched:
            settings = _search(track, conditions)
            entry.reference = _timed(track, conditions, settings) if settings else None
            entry.searched = True
    return entry.reference
