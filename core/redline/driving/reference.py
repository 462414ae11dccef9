"""The reference PID: the quickest that a search finds to finish, for one car on one circuit."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import NamedTuple, Self

import numpy as np

from redline.driving.laps import LapEvaluator, attempt_seed, lap_simulation
from redline.driving.sensors.camera import DEFAULT_CAMERA, Camera
from redline.driving.setup import new_states
from redline.driving.simulator import FastSimulator
from redline.driving.spec import DEFAULT_PERIOD_S, DrivingSpec
from redline.driving.state import Ending
from redline.driving.tracks.track import Track
from redline.driving.vehicles.single_track import vehicle_of
from redline.driving.world import NEVER, Simulation
from redline.formats.arrays import Array
from redline.learning.policy import Policy
from redline.results import Lap, Run
from redline.runtime.array_cache import ARRAYS
from redline.spec.base import section_of
from redline.spec.chassis import Chassis
from redline.spec.laps import LapRequest

# Of the top speed, tried in turn until some settings finish.
_SPEED_SHARES = (1.0, 0.87, 0.76, 0.66, 0.57, 0.5, 0.43, 0.37, 0.31, 0.25, 0.18, 0.12, 0.06)
# The likeliest come first, since a long track has time for only a few.
_GAINS = ((4.0, 0.1), (1.0, 0.1), (16.0, 0.1), (2.0, 0.3), (8.0, 0.6), (4.0, 1.5), (12.0, 2.0), (0.4, 0.0))
_ROWS = (60, 14, 9, 22, 6, 35, 120)
_SECTORS = (5, 2, 4, 7)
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

    car: str | Chassis
    top_speed: float
    direction: str = "forward"
    sensor_noise: float = 0.0
    command_delay: int = 0
    # The last is timed: 1 for a lap from rest, 2 for a flying one.
    laps: int = 1
    camera: Camera = DEFAULT_CAMERA
    period_s: float = DEFAULT_PERIOD_S
    # Only a laser works there.
    between_outlines: bool = False

    @classmethod
    def of(cls, run: Run, lap: Lap) -> Self:
        spec = DrivingSpec.checked(**run.spec)
        # An ideal car can be given more than its top speed.
        speeds = [spec.agent.own_speed] if spec.agent.own_speed else [command[0] for command in spec.commands]
        return cls(
            spec.car,
            max([spec.vehicle.top_speed, *speeds]),
            lap.direction,
            spec.sensor_noise,
            spec.command_delay,
            min(lap.lap, 2),
            spec.camera,
            spec.period_s,
        )

    @property
    def has_camera(self) -> bool:
        vehicle = vehicle_of(self.car)
        by_laser = self.between_outlines or section_of(vehicle.defaults, "perception").get("kind") == "laser"
        return vehicle.has_camera and not by_laser

    @property
    def request(self) -> LapRequest:
        return LapRequest.checked(track="reference", direction=self.direction, laps=self.laps)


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
        sectors = self.spec.perception.n_readings - 1
        view = f"row {self.spec.rows[0]}" if self.spec.rows else f"{sectors} sectors"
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
        camera=conditions.camera,
        period_s=conditions.period_s,
    )


class _Trials:
    """First attempts, as `LapEvaluator` drives them, but with no trace and with each world built once."""

    def __init__(self, track: Track, conditions: Conditions) -> None:
        self._track = track
        self._conditions = conditions
        self._goal = conditions.laps * track.length_m
        self._simulations: dict[int, Simulation] = {}
        self._step_cost = 1 if conditions.has_camera else _LASER_COST
        spec = _spec(conditions, Settings(conditions.top_speed, 0, 0, 0, _views(conditions)[0]))
        self._controller = spec.agent.controller(lap_simulation(spec, track, conditions.request, 1), {})
        self._start = new_states(spec, 1, attempt_seed(spec, 1))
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
            spec = _spec(self._conditions, settings)
            self._simulations[settings.view] = lap_simulation(spec, self._track, self._conditions.request, 1)
        return self._simulations[settings.view]._replace(state=self._start.copy()[0])

    def drive(self, settings: Settings) -> None:
        if self.elites:
            self.spent += _SETUP_STEPS
        if settings in self._tried:
            return
        self._tried.add(settings)
        sim = self._simulation(settings)
        for name in ("speed", "proportional", "integral", "derivative"):
            self._controller.memory[name] = getattr(settings, name)
        FastSimulator().run(sim, self._controller, NEVER)
        episode = sim.state.episode
        if episode.ending == Ending.FINISHED:
            overshoot = (episode.travelled - self._goal) / (sim.state.car.v * self._conditions.period_s)
            self.elites = sorted([*self.elites, (episode.steps - overshoot, settings)])[:_ELITES]
        if self.elites:
            self.spent += self._step_cost * episode.steps


def _views(conditions: Conditions) -> tuple[int, ...]:
    return tuple(map(conditions.camera.row_like, _ROWS)) if conditions.has_camera else _SECTORS


def _mutated(settings: Settings, conditions: Conditions, rng: np.random.Generator) -> Settings:
    """Rounded, so that the settings shown are the settings driven."""
    size = _MUTATION_SIZES[rng.integers(len(_MUTATION_SIZES))]
    speed, proportional, integral, derivative, view = rng.normal(0, size, 5).tolist()
    derivative = settings.derivative + (0.2 + 0.5 * settings.derivative) * derivative
    if conditions.has_camera:
        rows = conditions.camera.usable_rows
        view = min(max(round(settings.view * 1.6**view), rows[0]), rows[-1])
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
    views = _views(conditions)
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


def _searched(track: Track, conditions: Conditions) -> Iterator[Array]:
    """The seconds and then the settings, or an empty array."""
    settings = _search(track, conditions)
    if settings is None:
        yield np.empty(0)
        return
    evaluator = LapEvaluator(Policy(_spec(conditions, settings), {}), track, conditions.request)
    seconds = evaluator.laps(FastSimulator())[-1].seconds
    yield np.array([seconds, *settings] if seconds else [])


def reference_pid(track: Track, conditions: Conditions) -> Reference | None:
    """None if no PID finishes."""
    conditions = replace(conditions, between_outlines=bool(track.outlines))
    # By the hash, so that the cache keeps no track alive and serves every copy of one.
    name = f"pid.{hashlib.sha256(f'{track.sha256} {conditions}'.encode()).hexdigest()}"
    found = ARRAYS.get_or_make(name, partial(_searched, track, conditions))
    if not len(found):
        return None
    seconds, speed, proportional, integral, derivative, view = found.tolist()
    return Reference(
        seconds, _spec(conditions, Settings(speed, proportional, integral, derivative, int(view)))
    )
