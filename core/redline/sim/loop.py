"""The control loop: a simulator moves the car and senses, then an actor gives the next command."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from redline.compiled import Array, Record, inlined
from redline.sim.cars import obey, roll
from redline.sim.records import note_pose, note_step
from redline.sim.referee import begin_episode, follow, judge
from redline.sim.sight import find_line
from redline.sim.state import Ending, Simulation, World


@dataclass(frozen=True)
class Actor:
    """Something that drives: a learner or a finished pilot."""

    memory: Any
    # Reads the simulation and sets its command. Returns False to pause the loop.
    respond: Callable[[Simulation, Any], bool]
    # The kernel `while advance(sim, until) and respond(sim, memory): pass`. Each actor spells it out,
    # because numba cannot cache a loop that is handed its body.
    drive_fast: Callable[[Simulation, Any, int], None]


class Simulator(Protocol):
    @property
    def renderer(self) -> str | None: ...

    @property
    def real_time_factor(self) -> float | None: ...

    def run(self, sim: Simulation, actor: Actor, until: int) -> None:
        """Drive until the step count reaches `until`, the episodes run out, or the actor pauses."""


@inlined
def sense(world: World, drive: Record, readings: Array) -> None:
    find_line(world.cells, drive, world.distances, readings)


@inlined
def may_continue(sim: Simulation, until: int) -> bool:
    return bool(sim.drive.steps < until and sim.drive.episodes < sim.world.rules.max_episodes)


@inlined
def conclude(sim: Simulation, starting: bool, moved: float) -> None:
    """The end of a step in either simulator, once the car has moved and sensed."""
    if not starting:
        judge(sim.world, sim.drive, sim.readings, moved)
        note_step(sim, moved)
    note_pose(sim)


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
        obey(drive)
        roll(drive)
        moved = follow(world, drive)
    sense(world, drive, sim.readings)
    conclude(sim, starting, moved)
    return True


class FastSimulator:
    renderer = real_time_factor = None

    def run(self, sim: Simulation, actor: Actor, until: int) -> None:
        actor.drive_fast(sim, actor.memory, until)
