"""The `Driver` interface: an agent of the driving task."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple

from redline.driving.simulator import Controller
from redline.driving.world import Simulation
from redline.errors import UserError
from redline.formats.arrays import Array, Arrays
from redline.spec.agents import Agent
from redline.spec.registry import Kinds


class Sensed(NamedTuple):
    """What a batch of cars senses, with a row for each."""

    speeds: Array
    readings: Array
    observations: Array


class Ratings(NamedTuple):
    """What a policy makes of a batch of moments, for explanations."""

    # What it can tell them apart by, and a key that those which count as one state share.
    features: Array
    keys: Array
    # Its number for each listed action, or its continuous action.
    scores: Array


class Driver(Agent):
    """The `agent` section of a driving run. Add a kind with `@DRIVERS.register(kind)`."""

    # What it can do with actions: choose from a list, give continuous ones, or neither if it has its own.
    takes_listed: ClassVar[bool] = True
    takes_continuous: ClassVar[bool] = False
    # Whether it sees observations, which may have speeds and history, and whether these may be frames.
    observes: ClassVar[bool] = False
    observes_frames: ClassVar[bool] = False
    # The one kind of sensor that it can use, if it cannot use all.
    needs_sensor: ClassVar[str | None] = None
    # Whether its scores are Q-values.
    has_values: ClassVar[bool] = False
    # The experiment keys that suit it, and its own that suit Gazebo's one slow car.
    run_defaults: ClassVar[dict[str, Any]] = {}
    gazebo_defaults: ClassVar[dict[str, Any]] = {}
    # Its keys that a child in another simulator chooses afresh.
    pace_keys: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def preset_defaults(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        """The experiment keys that follow from its section."""
        return {}

    def controller(self, sim: Simulation, policy: Arrays) -> Controller:
        """Drives that simulation with a finished policy."""
        raise NotImplementedError

    def rater(self, sim: Simulation, policy: Arrays) -> Callable[[Sensed], Ratings]:
        raise UserError(f"`{self.kind}` follows a formula and weighs no choices, so no method applies to it")

    def check(self, *, max_steps: int | None, trains_in_gazebo: bool) -> None:
        """Refuses a run that it cannot learn from."""

    def unused_keys(self, *, readings: int, listed: bool, continues: bool) -> dict[str, str]:
        return {}

    @property
    def goes_by_steering_reading(self) -> bool:
        return False

    @property
    def goes_by_sectors(self) -> bool:
        return False

    @property
    def random_ties(self) -> bool:
        return False

    @property
    def own_speed(self) -> float | None:
        """The speed that it commands, if it takes no actions."""
        return None


DRIVERS = Kinds[type[Driver]](
    "q_learning",
    *(f"redline.driving.controllers.{name}" for name in ("table", "pid", "network", "gap", "pursuit")),
)
