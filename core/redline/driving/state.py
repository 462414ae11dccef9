"""What a simulation consists of. Both simulators work on these records."""

from enum import IntEnum
from typing import NamedTuple

from redline.kernels.jit import Array, Record, record_type
from redline.spec.limits import MAX_DELAY_STEPS, MAX_ROWS


class Ending(IntEnum):
    """Why an episode ended. From `WALL` on they are failures, which have no future."""

    RUNNING = 0
    TIME_LIMIT = 1
    FINISHED = 2
    WALL = 3
    LINE_LOST = 4
    STALLED = 5


DRIVE = record_type(
    x="f8", y="f8", cos="f8", sin="f8", v="f8", w="f8",
    command_v="f8", command_w="f8", last_w="f8",
    delayed=("f8", 2 * MAX_DELAY_STEPS),  # a ring of the v and w that have yet to arrive
    track="i8", cell="i8",
    direction="f8",  # 1 in driving order, -1 against it
    along="f8", offset="f8",  # from the start line, and to the left of the centre line
    travelled="f8",  # signed distance along the line in this episode
    unbroken="f8",  # laps driven since the last failure
    furthest="f8", furthest_step="i8", seen_step="i8",
    sighted=("i8", MAX_ROWS),  # the cell where each row last met the line, to start the next search
    reward="f8", ending="i8", episode_steps="i8", episode_reward="f8",
    steps="i8", episodes="i8", random="u8",
)  # fmt: skip

RULES = record_type(
    start_poses="i8",  # evenly spaced from the start line; 0 starts anywhere
    start_direction="f8",  # 0 for both
    start_offset="f8", start_heading="f8",
    max_steps="i8", goal="f8", max_episodes="i8",
    error_row="i8", max_error="f8", lost_steps="i8", stall_steps="i8",
    speed="f8", progress="f8", offset="f8", error="f8", steering_change="f8", crash="f8",
    top_speed="f8", top_turn="f8", grip="f8", thrust="f8", laser_ahead="f8",
    half_length="f8", half_width="f8", corner="f8", round="?",
    laser="?", speeds="?", history="i8", noise="f8", delay="i8", sector_rule="i8",
    own_reward="i8",  # the address of a user's compiled function, or 0
    failed_step=("f8", 6),  # what that function was given when it failed
)  # fmt: skip

# Consecutive episodes, added up.
EPISODES = record_type(episodes="i8", steps="i8", reward="f8", failures="i8")
TALLY = record_type(
    used="i8", per_entry="i8",  # of the history
    first_lap_step="i8", first_lap_episode="i8",
)  # fmt: skip
TRACE = record_type(
    x="f8", y="f8", cos="f8", sin="f8", v="f8", w="f8", travelled="f8", offset="f8", cell="i8"
)


class World(NamedTuple):
    """What stays the same while cars drive."""

    cells: Array
    spans: Array
    rules: Record
    # Rows of the greatest error in a band, and its reward.
    bands: Array
    # How far ahead of the camera each watched row looks.
    distances: Array
    # How many readings a car has, and its frame's height and width.
    readings: int
    frame: tuple[int, int]


class Simulation(NamedTuple):
    """One car in a world, with what it senses and what has been noted about it."""

    world: World
    drive: Record
    readings: Array
    tally: Record
    history: Array
    # A ring of the latest steps. Empty in training.
    trace: Array
    # What the camera sees. Empty unless the driver learns from pixels.
    frame: Array
