"""Building a simulation from a run's spec."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from redline.driving.sensors.base import SensorParams
from redline.driving.spec import DrivingSpec
from redline.driving.state import Ending
from redline.driving.tracks.cells import lay_out
from redline.driving.tracks.track import Track
from redline.driving.variation import draws
from redline.driving.vehicles.base import VehicleParams
from redline.driving.world import NEVER, EpisodeParams, RewardParams, Simulation, World
from redline.formats.arrays import Array
from redline.kernels.records import new_records
from redline.kernels.rng import random_state
from redline.learning.history import HISTORY_ENTRIES, EpisodeTotals, Tally
from redline.spec.reward_files import RewardFile

DIRECTIONS = {"forward": 1.0, "reverse": -1.0, "both": 0.0}
_STALL_S = 10.0
_POSE_STREAM = 0


def address_of(reward: RewardFile | None) -> int:
    if reward is None:
        return 0
    from redline.driving.own_reward import reward_address

    return reward_address(reward)


def _episode_params(spec: DrivingSpec) -> EpisodeParams:
    episode = spec.episode
    return EpisodeParams(
        start_poses=episode.start_poses or 0,
        start_share=0.0,
        start_direction=DIRECTIONS[episode.direction],
        start_offset=episode.start_offset_m,
        start_heading=episode.start_heading_rad,
        max_steps=episode.max_steps or NEVER,
        goal=np.inf,
        max_episodes=NEVER,
        max_error=np.inf if episode.max_error is None else episode.max_error,
        lost_steps=round(episode.lost_seconds / spec.period_s),
        stall_steps=round(_STALL_S / spec.period_s),
    )


def _reward_params(spec: DrivingSpec, own: RewardFile | None) -> RewardParams:
    reward = spec.reward
    return RewardParams(
        speed=reward.speed,
        progress=reward.progress,
        offset=reward.offset,
        error=reward.error,
        steering_change=reward.steering_change,
        crash=reward.crash,
        bands=len(reward.bands),
        band_errors=np.array([band.up_to for band in reward.bands]),
        band_rewards=np.array([band.reward for band in reward.bands]),
        own_reward=address_of(own),
        failed_step=np.zeros(0),
    )


def _vehicle_params(spec: DrivingSpec) -> VehicleParams:
    return spec.vehicle.params(
        spec.period_s, spec.command_delay, spec.episode.wall_margin_m, throttle=spec.actions == "throttle"
    )


def _sensor_params(spec: DrivingSpec) -> SensorParams:
    return spec.perception.params(spec.rig, spec.sensor_noise + spec.episode.extra_noise)


def _stacked(records: list[Any]) -> Array | None:
    return np.array(records, records[0].dtype) if records else None


def build_world(spec: DrivingSpec, tracks: Sequence[Track], reward: RewardFile | None = None) -> World:
    cells, spans = lay_out(tracks)
    drawn = draws(spec) if spec.vary else []
    # A sensor's record is large, and one alone stays in the processor's cache.
    sensor_varies = any(key.partition(".")[0] not in ("car", "command_delay") for key in spec.vary)
    return World(
        cells=cells,
        spans=spans,
        vehicle=_vehicle_params(spec),
        sensor=_sensor_params(spec),
        vehicles=_stacked(list(map(_vehicle_params, drawn))),
        sensors=_stacked(list(map(_sensor_params, drawn))) if sensor_varies else None,
        episode=_episode_params(spec),
        reward=_reward_params(spec, reward),
        actions=np.array(spec.commands, float).reshape(-1, len(spec.vehicle.controls)),
    )


def new_states(spec: DrivingSpec, count: int, seed: int) -> Array:
    """`EnvState` records that will each begin an episode at their next step."""
    states = new_records(spec.vehicle.state_dtype, count)
    states["episode"]["ending"] = Ending.TIME_LIMIT
    rng = np.random.default_rng(random_state(seed, _POSE_STREAM))
    states["random"] = rng.integers(2**64, size=count, dtype="u8")
    return states


def new_simulation(spec: DrivingSpec, world: World, seed: int, trace_steps: int = 0) -> Simulation:
    sensor = spec.perception
    return Simulation(
        world=world,
        state=new_states(spec, 1, seed)[0],
        readings=np.zeros(sensor.n_readings),
        frame=np.zeros((*sensor.frame_shape, 3), np.uint8),
        obs=np.zeros(spec.observation_shape, sensor.observation_dtype),
        tally=Tally.blank(per_entry=1),
        history=EpisodeTotals.zeros(HISTORY_ENTRIES),
        trace=new_records(spec.vehicle.trace_dtype, trace_steps),
    )
