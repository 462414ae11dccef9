"""The referee of both simulators: a step's reward, and whether it ends the episode."""

import numpy as np

from redline.driving.episodes import count_step, ending_of
from redline.driving.hook import call_at
from redline.driving.sensors.base import SensorParams
from redline.driving.state import Ending, EnvState, failed
from redline.driving.world import World
from redline.errors import RewardError
from redline.formats.arrays import Array
from redline.kernels.jit import inlined


@inlined
def line_error(sensor: SensorParams, readings: Array) -> float:
    """0 with the line in the middle of the image, 1 with it at the edge or out of sight."""
    point: float = readings[np.uint64(sensor.steering_reading)]
    return 1.0 if point < 0.0 else abs(sensor.centre - point) * sensor.per_centre


@inlined
def step_reward(world: World, state: EnvState, error: float, moved: float) -> float:
    weights, car, offset = world.reward, state.car, state.episode.offset
    change = abs(car.w - state.episode.last_w)
    reward = (
        weights.speed * car.v
        + weights.progress * moved * world.vehicle.rate
        + weights.offset * offset * offset
        + weights.error * error * error
        + weights.steering_change * change
    )
    if weights.own_reward:
        step = (offset, car.v, car.w, moved * world.vehicle.rate, error, change)
        reward += call_at(weights.own_reward, step)
        if not np.isfinite(reward):
            for index in range(len(step)):
                weights.failed_step[index] = step[index]
            raise RewardError
    for band in range(weights.bands):
        if error <= weights.band_errors[band]:
            return reward + float(weights.band_rewards[band])
    return reward


@inlined
def reward_and_termination(world: World, state: EnvState, readings: Array, moved: float) -> None:
    """Score the step just driven, in which the car got `moved` metres along the line."""
    episode = state.episode
    count_step(state, readings, moved)
    error = line_error(world.sensor, readings)
    episode.ending = ending_of(world, state, error)
    episode.reward = world.reward.crash if failed(episode) else step_reward(world, state, error, moved)
    episode.total_reward += episode.reward
    episode.last_w = state.car.w
    state.episodes += episode.ending != Ending.RUNNING.value
