"""The task's rules: where episodes start, how far the car has come, its reward, and the end."""

import numpy as np

from redline.driving.hook import call_at
from redline.driving.sensors import camera
from redline.driving.state import Ending, World
from redline.driving.tracks.cells import beside, cell_at, left_of_line, locate
from redline.driving.vehicles.base import STEP_S, touches_wall
from redline.errors import RewardError
from redline.kernels.jit import Array, Record, inlined, kernel
from redline.kernels.rng import randint, spread, uniform

# A car is stalled when it takes too long to get this much further.
_HEADWAY_M = 0.1


@inlined
def follow(world: World, drive: Record) -> float:
    """Find the car on its track. Returns how far it has moved along the line, in its direction."""
    span = world.spans[np.uint64(drive.track)]
    index = locate(world.cells, drive.cell, drive.x, drive.y)
    cell = cell_at(world.cells, index)
    along = cell.along + (drive.x - cell.x) * cell.dx + (drive.y - cell.y) * cell.dy
    moved: float = (along - drive.along) * drive.direction
    drive.offset = left_of_line(cell, drive.x, drive.y)
    while index >= span.first + span.count:
        index, along = index - span.count, along - span.length
    while index < span.first:
        index, along = index + span.count, along + span.length
    drive.cell, drive.along = index, along
    return moved


@kernel
def place(world: World, drive: Record, index: int, offset: float, heading: float) -> None:
    """Stand the car at a point of its track, turned left by `heading` from its direction of travel."""
    drive.cell = world.spans[drive.track].first + index
    cell = cell_at(world.cells, drive.cell)
    drive.x, drive.y = beside(cell, offset)
    cos, sin = np.cos(heading) * drive.direction, np.sin(heading) * drive.direction
    drive.cos, drive.sin = cell.tx * cos - cell.ty * sin, cell.ty * cos + cell.tx * sin
    drive.v = drive.w = drive.last_w = drive.command_v = drive.command_w = 0.0
    follow(world, drive)


@kernel
def begin_episode(world: World, drive: Record) -> None:
    rules = world.rules
    drive.track = randint(drive, len(world.spans))
    span = world.spans[drive.track]
    if rules.start_poses > 0:
        pose = randint(drive, rules.start_poses)
        index, backward = pose * span.count // rules.start_poses, pose % 2 == 1
    else:
        index, backward = randint(drive, span.count), uniform(drive) < 0.5
    drive.direction = rules.start_direction if rules.start_direction else (-1.0 if backward else 1.0)
    clearance = cell_at(world.cells, span.first + index).clearance
    # Every start leaves the body clear of the walls, margin included.
    room = max(clearance - max(1.1 * rules.half_length, 1.03 * rules.corner), 0.0)
    turning_room = np.inf if rules.corner < clearance else (clearance - rules.half_width) / rules.half_length
    offset = spread(drive, min(rules.start_offset, room))
    heading = spread(drive, min(rules.start_heading, 0.9 * turning_room))
    place(world, drive, index, offset, heading)
    drive.travelled = drive.furthest = drive.reward = drive.episode_reward = 0.0
    drive.episode_steps = drive.furthest_step = drive.seen_step = 0
    drive.ending = Ending.RUNNING.value


@inlined
def line_error(point: float) -> float:
    """0 with the line in the middle of the row, 1 with it at the edge or out of sight."""
    return 1.0 if point < 0.0 else abs(camera.CENTRE_PX - point) * (1.0 / camera.CENTRE_PX)


@inlined
def step_reward(world: World, drive: Record, error: float, moved: float) -> float:
    rules = world.rules
    reward: float = (
        rules.speed * drive.v
        + rules.progress * moved * (1.0 / STEP_S)
        + rules.offset * drive.offset * drive.offset
        + rules.error * error * error
        + rules.steering_change * abs(drive.w - drive.last_w)
    )
    if rules.own_reward:
        change = abs(drive.w - drive.last_w)
        step = (drive.offset, drive.v, drive.w, moved * (1.0 / STEP_S), error, change)
        reward += call_at(rules.own_reward, step)
        if not np.isfinite(reward):
            for index in range(len(step)):
                rules.failed_step[index] = step[index]
            raise RewardError
    for band in range(len(world.bands)):
        if error <= world.bands[band, 0]:
            return reward + float(world.bands[band, 1])
    return reward


@inlined
def _ending(world: World, drive: Record, error: float) -> int:
    rules = world.rules
    if touches_wall(world.cells, rules, drive):
        return Ending.WALL.value
    if drive.travelled >= rules.goal:
        return Ending.FINISHED.value
    if error > rules.max_error or drive.episode_steps - drive.seen_step > rules.lost_steps:
        return Ending.LINE_LOST.value
    if drive.episode_steps - drive.furthest_step > rules.stall_steps:
        return Ending.STALLED.value
    return Ending.TIME_LIMIT.value if drive.episode_steps >= rules.max_steps else Ending.RUNNING.value


@inlined
def failed(drive: Record) -> bool:
    return bool(drive.ending >= Ending.WALL.value)


@inlined
def judge(world: World, drive: Record, readings: Array, moved: float) -> None:
    """Score the step just driven, in which the car got `moved` metres along the line."""
    drive.steps += 1
    drive.episode_steps += 1
    drive.travelled += moved
    further = drive.travelled > drive.furthest + _HEADWAY_M
    drive.furthest = drive.travelled if further else drive.furthest
    drive.furthest_step = drive.episode_steps if further else drive.furthest_step
    for point in readings:
        drive.seen_step = drive.episode_steps if point >= 0.0 else drive.seen_step
    error = line_error(readings[np.uint64(world.rules.error_row)])
    drive.ending = _ending(world, drive, error)
    drive.reward = world.rules.crash if failed(drive) else step_reward(world, drive, error, moved)
    drive.episode_reward += drive.reward
    drive.episodes += drive.ending != Ending.RUNNING.value
    drive.last_w = drive.w
