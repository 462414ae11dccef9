"""The control loop: a simulator moves the car and senses, then an actor gives the next command."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from redline.driving.own_reward import reward_failure
from redline.driving.records import note_pose, note_step
from redline.driving.referee import begin_episode, follow, judge
from redline.driving.sensors.camera import CENTRE_PX, WIDTH_PX
from redline.driving.sensors.laser import MAX_M, MIN_M, balance, read_sectors
from redline.driving.sensors.render import draw
from redline.driving.sensors.sight import find_line
from redline.driving.state import Ending, Simulation, World
from redline.driving.vehicles.base import apply_limits, roll
from redline.errors import RewardError
from redline.kernels.jit import Array, Record, inlined
from redline.kernels.rng import normal


@dataclass(frozen=True)
class Actor:
    """Something that drives: a learner or a finished pilot."""

    memory: Any
    # Reads the simulation and sets its command. Returns False to pause the loop.
    respond: Callable[[Simulation, Any], bool]
    # The kernel `while advance(sim, until) and respond(sim, memory): pass`. Each actor spells it out,
    # because numba cannot cache a loop that is handed its body. None if `respond` is plain Python.
    drive_fast: Callable[[Simulation, Any, int], None] | None = None


class Simulator(ABC):
    renderer: str | None = None

    @property
    def real_time_factor(self) -> float | None:
        return None

    @abstractmethod
    def advance(self, sim: Simulation, until: int) -> bool:
        """One step, or the start of a new episode if the last has ended. False if it may not go on."""

    def run(self, sim: Simulation, actor: Actor, until: int) -> None:
        """Drive until the step count reaches `until`, the episodes run out, or the actor pauses."""
        try:
            self._run(sim, actor, until)
        except RewardError:
            raise reward_failure(sim.world.rules) from None

    def _run(self, sim: Simulation, actor: Actor, until: int) -> None:
        while self.advance(sim, until) and actor.respond(sim, actor.memory):
            pass


@inlined
def sense(world: World, drive: Record, readings: Array) -> None:
    if world.rules.laser:
        read_sectors(world.cells, drive, world.rules.laser_ahead, readings)
    else:
        find_line(world.cells, drive, world.distances, readings)


@inlined
def _add_noise(rules: Record, drive: Record, readings: Array) -> None:
    for index in range(int(rules.laser), len(readings)):
        noise, reading = rules.noise * normal(drive), readings[index]
        if rules.laser:
            readings[index] = min(max(reading * (1.0 + noise), MIN_M), MAX_M)
        elif reading >= 0.0:
            readings[index] = min(max(reading + noise * CENTRE_PX, 0.0), WIDTH_PX - 1.0)
    if rules.laser:
        balance(readings)


@inlined
def may_continue(sim: Simulation, until: int) -> bool:
    return bool(sim.drive.steps < until and sim.drive.episodes < sim.world.rules.max_episodes)


@inlined
def post_step(sim: Simulation, starting: bool, moved: float) -> None:
    """The end of a step in either simulator, once the car has moved and sensed."""
    if not starting:
        judge(sim.world, sim.drive, sim.readings, moved)
        note_step(sim, moved)
    note_pose(sim)
    if sim.world.rules.noise:
        _add_noise(sim.world.rules, sim.drive, sim.readings)


@inlined
def advance(sim: Simulation, until: int) -> bool:
    """One step of the fast simulator, or the start of a new episode if the last has ended."""
    if not may_continue(sim, until):
        return False
    world, drive = sim.world, sim.drive
    starting = drive.ending != Ending.RUNNING.value
    moved = 0.0
    if starting:
        begin_episode(world, drive)
    else:
        apply_limits(world.rules, drive)
        roll(drive)
        moved = follow(world, drive)
    sense(world, drive, sim.readings)
    post_step(sim, starting, moved)
    return True


class FastSimulator(Simulator):
    def advance(self, sim: Simulation, until: int) -> bool:
        moved = advance(sim, until)
        if sim.frame.size:
            draw(sim.world.cells, sim.drive, sim.frame, np.empty(sim.frame.shape[1]))
        return moved

    def _run(self, sim: Simulation, actor: Actor, until: int) -> None:
        if actor.drive_fast:
            actor.drive_fast(sim, actor.memory, until)
        else:
            super()._run(sim, actor, until)
