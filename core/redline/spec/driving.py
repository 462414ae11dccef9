"""One run of the line-following task, with every default filled in."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag, ValidationError, model_validator

from redline.limits import MAX_ACTIONS, MAX_ROWS, MAX_STEPS
from redline.names import fold_name
from redline.spec.agents import Agent, PidAgent, TableAgent
from redline.spec.base import Count, Number, RunId, Section, Share, TrackName, overlay, refuse
from redline.tracks import CIRCUITS

MAX_TURN_RATE = 10.0
POINT_ROWS = {1: (60,), 2: (60, 110), 3: (10, 60, 110)}
_SIMPLE = ((3.0, 0.0), (2.0, 1.0), (2.0, -1.0))
_SHARP = ((1.0, 1.5), (1.0, -1.5))
ACTION_SETS = {
    "simple": _SIMPLE,
    "medium": _SIMPLE + _SHARP,
    "hard": (*_SIMPLE, (1.5, 1.0), (1.5, -1.0), *_SHARP),
}

# Rows 0 and 1 look past the camera's 15 m clip.
Row = Annotated[Count, Field(ge=2, le=239)]
Command = tuple[
    Annotated[Number, Field(ge=0, le=20)], Annotated[Number, Field(ge=-MAX_TURN_RATE, le=MAX_TURN_RATE)]
]
Actions = Annotated[
    Annotated[Literal["simple", "medium", "hard"], Tag("named")]
    | Annotated[tuple[Command, ...], Field(min_length=1, max_length=MAX_ACTIONS), Tag("listed")],
    Discriminator(lambda given: "listed" if isinstance(given, list | tuple) else "named"),
]
Weight = Annotated[Number, Field(ge=-1e6, le=1e6)]
Direction = Literal["forward", "reverse"]
SimulatorName = Literal["fast", "gazebo"]
Look = Literal["flat", "lit"]
Car = Literal["planar"]


class LinePerception(Section):
    """Where the line crosses some rows of the camera's image. Give `points` or `rows`."""

    kind: Literal["line"] = "line"
    points: Count = Field(default=1, ge=1, le=MAX_ROWS)
    rows: tuple[Row, ...] = Field(default=POINT_ROWS[1], min_length=1, max_length=MAX_ROWS)

    @classmethod
    def with_defaults(cls, given: dict[str, Any]) -> dict[str, Any]:
        rows, points = given.get("rows"), given.get("points")
        if isinstance(rows, list | tuple):
            return {"points": min(max(len(rows), 1), MAX_ROWS)} | given
        standard = [rows for count, rows in POINT_ROWS.items() if points in (count, str(count))]
        return {"rows": standard[0]} | given if standard else given

    @model_validator(mode="after")
    def _rows_match(self) -> Self:
        if self.points != len(self.rows):
            raise refuse("points", "should be 1, 2 or 3, or the number of `rows` that you list")
        if len(set(self.rows)) != len(self.rows):
            raise refuse("rows", "lists a row twice")
        return self


class Band(Section):
    up_to: Share
    reward: Weight


class Reward(Section):
    """A step's reward is the sum of these weighted terms and its band, or `crash` on failure."""

    row: Row = Field(default=60, description="The watched row in which the line's error is taken.")
    bands: tuple[Band, ...] = Field(default=(), max_length=32)
    speed: Weight = Field(default=0.0, description="Per m/s.")
    progress: Weight = Field(default=1.0, description="Per m/s along the line.")
    offset: Weight = Field(default=0.0, description="Per squared metre from the line.")
    error: Weight = Field(default=-2.0, description="Per squared error, which is 1 at the image's edge.")
    steering_change: Weight = Field(default=0.0, description="Per rad/s of change in w.")
    crash: Weight = -10.0

    @model_validator(mode="after")
    def _bands_rise(self) -> Self:
        if any(inner.up_to >= outer.up_to for inner, outer in zip(self.bands, self.bands[1:], strict=False)):
            raise refuse("bands", "should be in rising order of `up_to`")
        return self


class Episode(Section):
    """How training episodes start and end."""

    start_poses: Count | None = Field(default=None, ge=1, le=10_000, description="null starts anywhere.")
    direction: Literal[Direction, "both"] = "both"
    start_offset_m: Number = Field(default=0.3, ge=0, le=100)
    start_heading_rad: Number = Field(default=0.3, ge=0, le=3.15)
    max_steps: Count | None = Field(default=200, ge=1, le=MAX_STEPS)
    max_error: Share | None = None
    lost_seconds: Number = Field(default=0.0, ge=0, le=1e6)


class LapOptions(Section):
    simulator: SimulatorName = "fast"
    look: Look = "flat"
    laps: Count = Field(default=1, ge=1, le=100)
    attempts: Count = Field(default=3, ge=1, le=10)

    @model_validator(mode="after")
    def _look_needs_gazebo(self) -> Self:
        if self.look != "flat" and self.simulator == "fast":
            raise refuse("look", "only Gazebo has a lit look")
        return self


class Evaluation(LapOptions):
    tracks: tuple[TrackName, ...] = Field(default=(), max_length=32)
    direction: Literal[Direction, "both"] = "forward"


_GAZEBO_STEPS = 50_000
_THESIS = {
    "steps": 144_000,
    "reward": {
        "bands": [{"up_to": 0.2, "reward": 10}, {"up_to": 0.4, "reward": 2}, {"up_to": 0.9, "reward": 1}],
        "progress": 0,
        "error": 0,
        "crash": -100,
    },
    "episode": {
        "start_poses": 6,
        "start_offset_m": 0,
        "start_heading_rad": 0,
        "max_steps": None,
        "max_error": 0.9,
    },
}


class DrivingSpec(Section):
    task: Literal["line_following"] = "line_following"
    simulator: SimulatorName = "fast"
    look: Look = Field(default="flat", description="Of the world in Gazebo.")
    track: TrackName = "simple"
    car: Car = "planar"
    perception: LinePerception = LinePerception()
    actions: Actions = "simple"
    agent: Agent = TableAgent()
    reward: Reward = Reward()
    episode: Episode = Episode()
    steps: Count = Field(default=2_000_000, ge=0, le=MAX_STEPS)
    seconds: Number | None = Field(
        default=None, gt=0, le=30 * 86_400, description="Stop training after this long."
    )
    seed: Count = Field(default=0, ge=0, lt=2**32)
    evaluate: Evaluation = Evaluation()
    parent: RunId | None = Field(default=None, description="Start from this run's policy and settings.")

    @classmethod
    def with_defaults(cls, given: dict[str, Any]) -> dict[str, Any]:
        agent = given["agent"] if isinstance(given.get("agent"), Mapping) else {}
        thesis = agent.get("preset") == "thesis"
        rows = _watched_rows(given)
        trained_on = fold_name(str(given.get("track", "simple")))
        defaults: dict[str, Any] = {
            "reward": {"row": rows[0] if thesis else min(rows, key=lambda row: abs(1 / row - 1 / 60))},
            "evaluate": {"tracks": [name for name in CIRCUITS if name != trained_on]},
        }
        if thesis:
            defaults = overlay(defaults, _THESIS)
        if given.get("simulator") == "gazebo" and not thesis:
            defaults["steps"] = _GAZEBO_STEPS
        if given.get("seconds") is not None:
            defaults["steps"] = MAX_STEPS
        if agent.get("kind") == "pid":
            defaults |= {"steps": 0, "evaluate": {"tracks": CIRCUITS}}
        evaluate = given["evaluate"] if isinstance(given.get("evaluate"), Mapping) else {}
        if evaluate.get("simulator", given.get("simulator")) == "gazebo":
            defaults = overlay(
                defaults, {"evaluate": {"simulator": "gazebo", "look": given.get("look", "flat")}}
            )
        return overlay(defaults, given)

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if self.reward.row not in self.perception.rows:
            raise refuse("reward.row", f"should be one of the watched rows, {list(self.perception.rows)}")
        if self.steps == 0 and not self.parent and not isinstance(self.agent, PidAgent):
            raise refuse("steps", "should be at least 1, or there is nothing to learn from")
        if self.look != "flat" and "gazebo" not in (self.simulator, self.evaluate.simulator):
            raise refuse("look", "only Gazebo has a lit look")
        if all(v == 0 for v, _ in self.commands):
            raise refuse("actions", "none of them moves the car")
        return self

    @property
    def commands(self) -> tuple[tuple[float, float], ...]:
        return ACTION_SETS[self.actions] if isinstance(self.actions, str) else self.actions

    @property
    def policy_form(self) -> dict[str, Any]:
        """What gives a policy's values their meaning, by key. A run must share it with its parent."""
        return {"agent.kind": type(self.agent), "perception": self.perception, "actions": self.commands}

    @property
    def needs_gazebo(self) -> bool:
        trains = self.simulator == "gazebo" and self.steps > 0
        return trains or (self.evaluate.simulator == "gazebo" and bool(self.evaluate.tracks))

    @property
    def track_names(self) -> set[str]:
        return {self.track, *self.evaluate.tracks}


def _watched_rows(given: Mapping[str, Any]) -> tuple[int, ...]:
    try:
        return LinePerception.model_validate(given.get("perception", {})).rows
    except ValidationError:
        # The field's own validation reports it, under the right key.
        return POINT_ROWS[1]
