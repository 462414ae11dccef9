"""The keys that a run of any task has."""

from typing import Any

from pydantic import Field

from redline.spec.base import Count, Number, RunId, Section
from redline.spec.limits import MAX_STEPS


class RunKeys(Section):
    steps: Count = Field(default=2_000_000, ge=0, le=MAX_STEPS)
    seconds: Number | None = Field(
        default=None, gt=0, le=30 * 86_400, description="Stop training after this long."
    )
    seed: Count = Field(default=0, ge=0, lt=2**32)
    parent: RunId | None = Field(default=None, description="Start from this run's policy and settings.")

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
        raise NotImplementedError

    @property
    def budget_steps(self) -> int:
        """The steps that the run is expected to take, unless its `seconds` end it first."""
        return self.steps

    def unused_keys(self) -> dict[str, str | None]:
        """Why each of these keys or sections has no effect on this run. None excepts a key of a section."""
        raise NotImplementedError

    @property
    def track_names(self) -> set[str]:
        return set()

    @property
    def needs_gazebo(self) -> bool:
        return False

    @property
    def starts_in_gazebo(self) -> bool:
        return False
