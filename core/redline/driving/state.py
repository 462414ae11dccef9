"""What changes as a car drives. Both simulators work on these records."""

from enum import IntEnum
from typing import Annotated

from redline.formats.arrays import Array
from redline.kernels.jit import inlined
from redline.kernels.records import RandomState, Record
from redline.spec.limits import MAX_DELAY_STEPS, MAX_ROWS


class Ending(IntEnum):
    """Why an episode ended. From `WALL` on they are failures, which have no future."""

    RUNNING = 0
    TIME_LIMIT = 1
    FINISHED = 2
    WALL = 3
    LINE_LOST = 4
    STALLED = 5


class CarState(Record):
    """The body's centre (m), its heading, its speed (m/s) and its turn rate (rad/s, left positive)."""

    x: float
    y: float
    cos: float
    sin: float
    v: float
    w: float


class EpisodeState(Record):
    """Where a car is on its track, and how its episode is going. Distances are in metres."""

    track: int
    cell: int
    # 1 in driving order, -1 against it.
    direction: float
    # From the start line, and to the left of the centre line.
    along: float
    offset: float
    # Signed distance along the line, its greatest value, and the step of that.
    travelled: float
    furthest: float
    furthest_step: int
    # The last step at which the line was seen.
    seen_step: int
    last_w: float
    # Of the last step.
    reward: float
    total_reward: float
    ending: int
    steps: int


class EnvState(Record):
    """All that one environment carries from step to step. Its vehicle decides the first four formats."""

    car: CarState
    # A value for each control: as last given, as it reaches the car, and in a ring of those on their way.
    command: Annotated[Array, ("f8", 2)]
    applied: Annotated[Array, ("f8", 2)]
    delayed: Annotated[Array, ("f8", 2 * MAX_DELAY_STEPS)]
    episode: EpisodeState
    sensor_memory: Annotated[Array, ("i8", MAX_ROWS)]
    # Laps driven since the last failure.
    unbroken: float
    # Which of the world's draws of the car and its sensor this episode has.
    draw: int
    # Over all episodes.
    steps: int
    episodes: int
    random: RandomState


class TraceRow(Record):
    """One step of a drive. Outside kernels the car's fields stand beside the others."""

    car: CarState
    travelled: float
    offset: float
    cell: int


@inlined
def failed(episode: EpisodeState) -> bool:
    return episode.ending >= Ending.WALL.value
