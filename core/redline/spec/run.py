"""The keys that a run of any task has."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

from pydantic import Field

from redline.results import Run
from redline.spec.agents import Agent
from redline.spec.base import Count, Number, RunId, Section
from redline.spec.limits import MAX_STEPS
from redline.spec.registry import Registry
from redline.spec.reward_files import RewardFile


class RunSpec(Section):
    """One run, with every default filled in. Each task adds its own keys."""

    steps: Count = Field(default=2_000_000, ge=0, le=MAX_STEPS)
    seconds: Number | None = Field(
        default=None, gt=0, le=30 * 86_400, description="Stop training after this long."
    )
    seed: Count = Field(default=0, ge=0, lt=2**32)
    parent: RunId | None = Field(default=None, description="Start from this run's policy and settings.")

    if TYPE_CHECKING:
        # Each task declares these as fields of its own.
        @property
        def task(self) -> str: ...

        @property
        def agent(self) -> Agent: ...

    @classmethod
    def inherited(cls, parent: Run, given: Mapping[str, Any]) -> dict[str, Any]:
        """The keys that a child takes from its parent. It has its own budget, schedule and evaluation."""
        keys = {
            key: value for key, value in parent.spec.items() if key not in ("steps", "seconds", "evaluate")
        }
        keys["agent"] = {key: value for key, value in keys["agent"].items() if key != "decay_steps"}
        if parent.training and parent.training.final_epsilon is not None:
            keys["agent"]["epsilon"] = parent.training.final_epsilon
        return keys

    @property
    def policy_form(self) -> dict[str, Any]:
        """What gives a policy's values their meaning, by key. A run must share it with its parent."""
        raise NotImplementedError

    @property
    def acting_keys(self) -> tuple[str, ...]:
        """The other keys that decide how a finished policy acts. Only further training may change them."""
        return ()

    @property
    def learns(self) -> bool:
        return self.steps > 0 and self.agent.learns

    @property
    def budget_steps(self) -> int:
        """The steps that the run is expected to take, unless its `seconds` end it first."""
        return self.steps

    @property
    def memory_bytes(self) -> int:
        """The most that training holds at once, its checkpoint included."""
        return 0

    def unused_keys(self) -> dict[str, str | None]:
        """Why each of these keys or sections has no effect on this run. None excepts a key of a section."""
        raise NotImplementedError

    @property
    def training_tracks(self) -> tuple[str, ...]:
        return ()

    @property
    def lap_tracks(self) -> tuple[str, ...]:
        return ()

    @property
    def stored_opponents(self) -> set[str]:
        """The ids of the runs that it plays against."""
        return set()

    @property
    def python_reward(self) -> tuple[str, str | None] | None:
        """The name and hash of the user's own reward."""
        return None

    def with_python_reward(self, file: RewardFile) -> Self:
        raise NotImplementedError

    def fitted(self, given: Mapping[str, Any], narrowest_m: float) -> Self:
        """With the defaults that depend on the least distance from its tracks' lines to a wall."""
        return self

    @property
    def needs_gazebo(self) -> bool:
        return False

    @property
    def starts_in_gazebo(self) -> bool:
        return False


TASK_SPECS = Registry[type[RunSpec]]("redline.driving.spec", "redline.cards.spec")
DEFAULT_TASK = "line_following"
