"""Where episodes start, how far a car has come, and when its episode ends."""

import numpy as np

from redline.driving.state import Ending, EnvState
from redline.driving.tracks.cells import beside, cell_at, left_of_line, locate
from redline.driving.tracks.progress import project_between_outlines
from redline.driving.vehicles.base import stop
from redline.driving.vehicles.contact import touches_wall
from redline.driving.world import World
from redline.formats.arrays import Array
from redline.kernels.jit import inlined, kernel
from redline.kernels.rng import randint, spread, uniform

# A car is stalled when it takes too long to get this much further.
_HEADWAY_M = 0.1


@inlined
def project_on_track(world: World, state: EnvState) -> float:
    """Find the car on its track. Returns how far it has moved along the line, in its direction."""
    car, episode = state.car, state.episode
    span = world.spans[np.uint64(episode.track)]
    index = locate(world.cells, episode.cell, car.x, car.y)
    cell = cell_at(world.cells, index)
    along = cell.along + (car.x - cell.x) * cell.dx + (car.y - cell.y) * cell.dy
    if cell.to_walls:
        index, along = project_between_outlines(world.cells, index, span.count, car.x, car.y)
        cell = cell_at(world.cells, index)
    moved = (along - episode.along) * episode.direction
    episode.offset = left_of_line(cell, car.x, car.y)
    while index >= span.first + span.count:
        index -= span.count
        along -= span.length
    while index < span.first:
        index += span.count
        along += span.length
    episode.cell = index
    episode.along = along
    return moved


@kernel
def place(world: World, state: EnvState, index: int, offset: float, heading: float) -> None:
    """Stand the car at a point of its track, turned left by `heading` from its direction of travel."""
    car, episode = state.car, state.episode
    episode.cell = world.spans[episode.track].first + index
    cell = cell_at(world.cells, episode.cell)
    car.x, car.y = beside(cell, offset)
    cos, sin = np.cos(heading) * episode.direction, np.sin(heading) * episode.direction
    car.cos = cell.tx * cos - cell.ty * sin
    car.sin = cell.ty * cos + cell.tx * sin
    stop(world.vehicle, car)
    episode.last_w = 0.0
    for control in range(len(state.command)):
        state.command[control] = 0.0
    project_on_track(world, state)


@kernel
def begin_episode(world: World, state: EnvState) -> None:
    params, body, episode = world.episode, world.vehicle, state.episode
    episode.track = randint(state, len(world.spans))
    span = world.spans[episode.track]
    if params.start_poses > 0:
        pose = randint(state, params.start_poses)
        index = (pose * span.count // params.start_poses + int(params.start_share * span.count)) % span.count
        backward = pose % 2 == 1
    else:
        index = randint(state, span.count)
        backward = uniform(state) < 0.5
    episode.direction = params.start_direction if params.start_direction else (-1.0 if backward else 1.0)

    # Every start leaves the body clear of the walls, margin included.
    clearance = cell_at(world.cells, span.first + index).clearance
    room = max(clearance - max(1.1 * body.half_length, 1.03 * body.corner), 0.0)
    turning_room = np.inf if body.corner < clearance else (clearance - body.half_width) / body.half_length
    offset = spread(state, min(params.start_offset, room))
    heading = spread(state, min(params.start_heading, 0.9 * turning_room))
    place(world, state, index, offset, heading)

    episode.travelled = episode.furthest = episode.reward = episode.total_reward = 0.0
    episode.steps = episode.furthest_step = episode.seen_step = 0
    episode.ending = Ending.RUNNING.value


@inlined
def count_step(state: EnvState, readings: Array, moved: float) -> None:
    episode = state.episode
    state.steps += 1
    episode.steps += 1
    episode.travelled += moved
    further = episode.travelled > episode.furthest + _HEADWAY_M
    episode.furthest = episode.travelled if further else episode.furthest
    episode.furthest_step = episode.steps if further else episode.furthest_step
    for reading in readings:
        episode.seen_step = episode.steps if reading >= 0.0 else episode.seen_step


@inlined
def ending_of(world: World, state: EnvState, error: float) -> int:
    params, episode = world.episode, state.episode
    if touches_wall(world.cells, world.vehicle, state):
        return Ending.WALL.value
    if episode.travelled >= params.goal:
        return Ending.FINISHED.value
    if error > params.max_error or episode.steps - episode.seen_step > params.lost_steps:
        return Ending.LINE_LOST.value
    if episode.steps - episode.furthest_step > params.stall_steps:
        return Ending.STALLED.value
    return Ending.TIME_LIMIT.value if episode.steps >= params.max_steps else Ending.RUNNING.value
