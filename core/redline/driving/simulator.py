"""The control loop: a simulator moves the car and senses, then a controller gives the next command."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from redline.driving.episodes import project_on_track
from redline.driving.sensors.base import Measurement
from redline.driving.step import advance, may_continue, post_step, pre_step, sense
from redline.driving.world import Simulation
from redline.errors import RewardError
from redline.formats.arrays import Arrays

# x and y in metres, and yaw in radians.
Pose = tuple[float, float, float]
# A resumed run's pose differs in its last bits, and that must not reach its rewards.
_DIGITS = 6


@dataclass(frozen=True)
class Controller:
    """Something that drives: a learner, or a finished policy."""

    memory: Any
    # Reads the simulation and sets its command. Returns False to pause the loop.
    act: Callable[[Simulation, Any], bool]
    # The kernel `while advance(sim, until) and act(sim, memory): pass`. Each controller spells it out,
    # because numba cannot cache a loop that is handed its body. None if `act` is plain Python.
    drive_fast: Callable[[Simulation, Any, int], None] | None = None
    # The arrays of `memory` that `act` changes, by name. A paused drive saves and restores them in place.
    live_arrays: Arrays = field(default_factory=dict)


def explained(sim: Simulation) -> RewardError:
    from redline.driving.own_reward import reward_failure

    return reward_failure(sim.world.reward)


class Simulator(ABC):
    renderer: str | None = None

    @property
    def real_time_factor(self) -> float | None:
        return None

    @property
    def pace(self) -> dict[str, object]:
        """What a result records about the simulator."""
        return {"renderer": self.renderer, "real_time_factor": self.real_time_factor}

    @abstractmethod
    def advance(self, sim: Simulation, until: int) -> bool:
        """One step, or the start of a new episode if the last has ended. False if it may not go on."""

    def run(self, sim: Simulation, controller: Controller, until: int, deadline: float = math.inf) -> None:
        """Drive until the step count reaches `until`, the episodes run out, or the controller pauses.

        It also stops after a step that ends past `deadline`, on `time.monotonic`. A compiled loop reads
        no clock, so its caller keeps `until` near.
        """
        try:
            self._run(sim, controller, until, deadline)
        except RewardError:
            raise explained(sim) from None

    def _run(self, sim: Simulation, controller: Controller, until: int, deadline: float) -> None:
        while (
            self.advance(sim, until)
            and controller.act(sim, controller.memory)
            and time.monotonic() < deadline
        ):
            pass


class FastSimulator(Simulator):
    def advance(self, sim: Simulation, until: int) -> bool:
        return advance(sim, until)

    def _run(self, sim: Simulation, controller: Controller, until: int, deadline: float) -> None:
        if controller.drive_fast:
            controller.drive_fast(sim, controller.memory, until)
        else:
            super()._run(sim, controller, until, deadline)


class OutsideSimulator(Simulator):
    """One that moves the car and renders its sensors elsewhere. The rest of a step is the fast one's."""

    def __init__(self, measure: Callable[[Measurement, Any, Any], None]) -> None:
        self._measure = measure
        self._pose: tuple[float, ...] = ()

    @abstractmethod
    def _place(self, pose: Pose) -> Measurement: ...

    @abstractmethod
    def _move(self, v: float, w: float) -> tuple[Pose, Measurement]: ...

    def advance(self, sim: Simulation, until: int) -> bool:
        if not may_continue(sim, until):
            return False
        car = sim.state.car
        starting = pre_step(sim)
        moved = 0.0
        if starting or self._pose != (car.x, car.y, car.cos, car.sin):
            measured = self._place((car.x, car.y, math.atan2(car.sin, car.cos)))
        if not starting:
            (car.x, car.y, yaw), measured = self._move(car.v, car.w)
            car.cos, car.sin = math.cos(yaw), math.sin(yaw)
            moved = round(project_on_track(sim.world, sim.state), _DIGITS)
            sim.state.episode.offset = np.round(sim.state.episode.offset, _DIGITS)
        self._pose = (car.x, car.y, car.cos, car.sin)
        sense(sim)
        self._measure(measured, sim.readings, sim.frame)
        post_step(sim, starting, moved)
        return True
