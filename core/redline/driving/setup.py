"""Building a simulation from a run's spec."""

from collections.abc import Sequence

import numpy as np

from redline.driving.records import HISTORY_ENTRIES
from redline.driving.sensors import camera
from redline.driving.spec import DrivingSpec
from redline.driving.state import DRIVE, EPISODES, RULES, TALLY, TRACE, Ending, Simulation, World
from redline.driving.tracks.cells import lay_out
from redline.driving.tracks.track import Track
from redline.driving.vehicles.base import STEP_S
from redline.driving.vehicles.presets import CARS
from redline.kernels.jit import Array, new_record, new_records
from redline.kernels.rng import random_state

NEVER = 2**62
DIRECTIONS = {"forward": 1.0, "reverse": -1.0, "both": 0.0}
_STALL_S = 10.0
_POSE_STREAM = 0


def body_rules(car: str, margin: float = 0.0) -> dict[str, float]:
    body = CARS[car]._replace(half_width=CARS[car].half_width + margin)
    return body._asdict() | {
        "corner": body.half_width if body.round else np.hypot(body.half_length, body.half_width)
    }


def build_world(spec: DrivingSpec, tracks: Sequence[Track]) -> World:
    episode, reward, perception = spec.episode, spec.reward, spec.perception
    rules = new_record(
        RULES,
        **body_rules(spec.car, episode.wall_margin_m),
        laser=perception.kind == "laser",
        speeds=spec.sees_speeds,
        history=perception.history,
        noise=spec.sensor_noise + episode.extra_noise,
        sector_rule=list(camera.SECTOR_RULES).index(spec.sector_rule),
        delay=spec.command_delay,
        start_poses=episode.start_poses or 0,
        start_direction=DIRECTIONS[episode.direction],
        start_offset=episode.start_offset_m,
        start_heading=episode.start_heading_rad,
        max_steps=episode.max_steps or NEVER,
        goal=np.inf,
        max_episodes=NEVER,
        error_row=spec.steering_reading,
        max_error=np.inf if episode.max_error is None else episode.max_error,
        lost_steps=round(episode.lost_seconds / STEP_S),
        stall_steps=round(_STALL_S / STEP_S),
        **reward.model_dump(exclude={"row", "bands", "python", "python_sha256"}),
    )
    bands = np.array([(band.up_to, band.reward) for band in reward.bands], float).reshape(-1, 2)
    frame = (perception.height, perception.width) if perception.kind == "pixels" else (0, 0)
    return World(
        *lay_out(tracks), rules, bands, camera.row_distance(np.array(spec.rows)), spec.readings, frame
    )


def new_drives(count: int, seed: int) -> Array:
    """Cars that will each begin an episode at their next step."""
    drives = new_records(DRIVE, count)
    drives["ending"] = Ending.TIME_LIMIT
    drives["random"] = np.random.default_rng(random_state(seed, _POSE_STREAM)).integers(
        2**64, size=count, dtype="u8"
    )
    return drives


def new_simulation(world: World, seed: int, trace_steps: int = 0) -> Simulation:
    return Simulation(
        world=world,
        drive=new_drives(1, seed)[0],
        readings=np.zeros(world.readings),
        tally=new_record(TALLY, per_entry=1),
        history=new_records(EPISODES, HISTORY_ENTRIES),
        trace=new_records(TRACE, trace_steps),
        frame=np.zeros((*world.frame, 3), np.uint8),
    )
