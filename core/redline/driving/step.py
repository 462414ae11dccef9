"""One step: the command moves the car, its sensor reads, and the referee scores."""

from typing import Any

import numpy as np

from redline.driving.episodes import begin_episode, project_on_track
from redline.driving.reward import reward_and_termination
from redline.driving.sensors import base as sensors
from redline.driving.state import Ending, EnvState, failed
from redline.driving.vehicles.base import actuate, integrate, scale_action
from redline.driving.world import Simulation, World
from redline.formats.arrays import Array
from redline.kernels.jit import inlined, kernel
from redline.kernels.rng import randint
from redline.learning.history import add_episodes


@inlined
def advance(sim: Simulation, until: int) -> bool:
    """A step of the fast simulator, or the start of a new episode. False if it may not go on."""
    if not may_continue(sim, until):
        return False
    world, state = sim.world, sim.state
    _draw(world.vehicles, state)
    vehicle, sensor = _drawn(world.vehicles, state, world.vehicle), _drawn(world.sensors, state, world.sensor)
    drawn = World(
        world.cells, world.spans, vehicle, sensor, world.episode, world.reward, world.actions, None, None
    )
    _step(Simulation(drawn, state, sim.readings, sim.frame, sim.obs, sim.tally, sim.history, sim.trace))
    return True


@inlined
def _step(sim: Simulation) -> None:
    starting = pre_step(sim)
    moved = 0.0
    if not starting:
        integrate(sim.world.vehicle, sim.state.car)
        moved = project_on_track(sim.world, sim.state)
    sense(sim)
    post_step(sim, starting, moved)


@inlined
def _draw(draws: Array | None, state: EnvState) -> None:
    if draws is not None and state.episode.ending != Ending.RUNNING.value:
        state.draw = randint(state, len(draws))


@inlined
def _drawn(draws: Array | None, state: EnvState, stated: Any) -> Any:
    # numba settles this as it compiles, so a run without `vary` pays nothing.
    if draws is None:
        return stated
    return draws[np.uint64(state.draw)]


@inlined
def may_continue(sim: Simulation, until: int) -> bool:
    return sim.state.steps < until and sim.state.episodes < sim.world.episode.max_episodes


@inlined
def pre_step(sim: Simulation) -> bool:
    """Before the car moves, in either simulator. True if the last episode had ended and a new one begins."""
    if sim.state.episode.ending != Ending.RUNNING.value:
        begin_episode(sim.world, sim.state)
        return True
    actuate(sim.world.vehicle, sim.state)
    return False


@inlined
def sense(sim: Simulation) -> None:
    sensors.read(sim.world.sensor, sim.world.cells, sim.state, sim.readings, sim.frame)


@inlined
def post_step(sim: Simulation, starting: bool, moved: float) -> None:
    """Once the car has moved and sensed, in either simulator."""
    if not starting:
        reward_and_termination(sim.world, sim.state, sim.readings, moved)
        _note_step(sim, moved)
    _note_pose(sim)
    if sim.world.sensor.noise or sim.world.sensor.own_noise:
        sensors.add_noise(sim.world.sensor, sim.state, sim.readings)


@inlined
def _note_step(sim: Simulation, moved: float) -> None:
    state, episode, tally = sim.state, sim.state.episode, sim.tally
    ended = episode.ending != Ending.RUNNING.value
    if tally.first_lap_step == 0:
        laps = moved / sim.world.spans[episode.track].length
        state.unbroken = 0.0 if failed(episode) else state.unbroken + laps
        if state.unbroken >= 1.0:
            tally.first_lap_step = state.steps
            tally.first_lap_episode = state.episodes + (not ended)
    if ended:
        add_episodes(tally, sim.history, 1, episode.steps, episode.total_reward, int(failed(episode)))


@inlined
def _note_pose(sim: Simulation) -> None:
    if len(sim.trace):
        episode = sim.state.episode
        row = sim.trace[np.uint64(episode.steps) % np.uint64(len(sim.trace))]
        row.car = sim.state.car
        row.travelled = episode.travelled
        row.offset = episode.offset
        row.cell = episode.cell


@inlined
def observe(sim: Simulation) -> None:
    """Bring `sim.obs` up to this step."""
    sensors.observe(sim.world.sensor, sim.world.vehicle, sim.state, sim.readings, sim.frame, sim.obs)


@inlined
def command_listed(sim: Simulation, action: int) -> None:
    wanted, command = sim.world.actions[np.uint64(action)], sim.state.command
    changed = False
    for control in range(len(command)):
        changed |= command[control] != wanted[control]
    # The processor guesses that the command is unchanged, and starts the next step without waiting for it.
    if changed:
        for control in range(len(command)):
            command[control] = wanted[control]


@inlined
def command_continuous(sim: Simulation, action: Array) -> None:
    scale_action(sim.world.vehicle, action, sim.state)


@kernel
def _fill_codes(sensor: sensors.SensorParams, readings: Array, codes: Array) -> None:
    for index in range(len(codes)):
        codes[index] = sensors.state_code(sensor, readings[index])


def state_codes(sensor: sensors.SensorParams, readings: Array) -> Array:
    """A table's state for each row of readings."""
    codes = np.empty(len(readings), np.int64)
    _fill_codes(sensor, readings, codes)
    return codes
