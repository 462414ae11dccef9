"""What a simulation consists of."""

from typing import Annotated, NamedTuple

from redline.driving.sensors.base import SensorParams
from redline.driving.state import EnvState
from redline.driving.vehicles.base import VehicleParams
from redline.formats.arrays import Array
from redline.kernels.records import Record
from redline.learning.history import Tally
from redline.spec.limits import MAX_BANDS

NEVER = 2**62


class EpisodeParams(Record):
    """Where episodes start, and when they end."""

    # Evenly spaced from the start line; 0 starts anywhere.
    start_poses: int
    # How far round the lap the first of those is, from 0 to 1.
    start_share: float
    # 1 in driving order, -1 against it, and 0 for both.
    start_direction: float
    start_offset: float
    start_heading: float
    max_steps: int
    # The metres after which an episode is finished.
    goal: float
    max_episodes: int
    max_error: float
    lost_steps: int
    stall_steps: int


class RewardParams(Record):
    """The weights of the `reward` section."""

    speed: float
    progress: float
    offset: float
    error: float
    steering_change: float
    crash: float
    # The greatest error in each band, and its reward.
    bands: int
    band_errors: Annotated[Array, ("f8", MAX_BANDS)]
    band_rewards: Annotated[Array, ("f8", MAX_BANDS)]
    # The address of a user's compiled function, or 0; and what that function was given when it failed.
    own_reward: int
    failed_step: Annotated[Array, ("f8", 6)]


class World(NamedTuple):
    """What stays the same while cars drive."""

    cells: Array
    spans: Array
    vehicle: VehicleParams
    sensor: SensorParams
    episode: EpisodeParams
    reward: RewardParams
    # A command for each listed action, of shape (actions, controls). Empty for continuous actions.
    actions: Array
    # With `vary`, the vehicles and the sensors that episodes draw from. A driver knows only those above.
    vehicles: Array | None = None
    sensors: Array | None = None


class Simulation(NamedTuple):
    """One car in a world, with what it senses and what has been noted about it."""

    world: World
    state: EnvState
    readings: Array
    # What the camera sees. Empty unless the driver learns from pixels.
    frame: Array
    # What a network sees.
    obs: Array
    tally: Tally
    history: Array
    # A ring of the latest steps. Empty in training.
    trace: Array
