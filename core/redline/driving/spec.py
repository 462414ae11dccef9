"""One run of the line-following task, with every default filled in."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from redline.driving.defaults import fill_defaults
from redline.driving.sensors.base import LinePerception, Perception, Row
from redline.driving.vehicles.presets import CARS
from redline.spec.agents import Agent, DeepAgent, EvolutionAgent, NetworkAgent, PidAgent, TableAgent
from redline.spec.base import Count, Number, Section, Share, TrackName, refuse
from redline.spec.limits import MAX_ACTIONS, MAX_DELAY_STEPS, MAX_STEPS, MAX_TRACKS_PER_EXPERIMENT
from redline.spec.run import RunKeys

MAX_TURN_RATE = 10.0
_MAX_TRIAL_STEPS = 10_000
_SIMPLE = ((3.0, 0.0), (2.0, 1.0), (2.0, -1.0))
_SHARP = ((1.0, 1.5), (1.0, -1.5))
ACTION_SETS = {
    "simple": _SIMPLE,
    "medium": _SIMPLE + _SHARP,
    "hard": (*_SIMPLE, (1.5, 1.0), (1.5, -1.0), *_SHARP),
    "continuous": (),
}

Command = tuple[
    Annotated[Number, Field(ge=0, le=20)], Annotated[Number, Field(ge=-MAX_TURN_RATE, le=MAX_TURN_RATE)]
]
Actions = Annotated[
    Annotated[Literal["simple", "medium", "hard", "continuous"], Tag("named")]
    | Annotated[tuple[Command, ...], Field(min_length=1, max_length=MAX_ACTIONS), Tag("listed")],
    Discriminator(lambda given: "listed" if isinstance(given, list | tuple) else "named"),
]
Tracks = Annotated[
    Annotated[TrackName, Tag("one")]
    | Annotated[tuple[TrackName, ...], Field(min_length=1, max_length=64), Tag("several")],
    Discriminator(lambda given: "several" if isinstance(given, list | tuple) else "one"),
]
Weight = Annotated[Number, Field(ge=-1e6, le=1e6)]
Direction = Literal["forward", "reverse"]
SimulatorName = Literal["fast", "gazebo"]
Look = Literal["flat", "lit"]
Car = Literal["planar", "racer", "turtlebot"]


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
    python: str | None = Field(
        default=None, pattern=r"^[^\x00]{1,1000}$", description="A file that defines `reward(step)`."
    )
    python_sha256: str | None = Field(
        default=None, pattern=r"^[0-9a-f]{64}$", description="Filled in at submission."
    )

    @model_validator(mode="after")
    def _bands_rise(self) -> Self:
        if any(inner.up_to >= outer.up_to for inner, outer in zip(self.bands, self.bands[1:], strict=False)):
            raise refuse("bands", "should be in rising order of `up_to`")
        if self.python_sha256 and not self.python:
            raise refuse("python_sha256", "goes with `python`")
        return self


class Episode(Section):
    """How training episodes start and end."""

    start_poses: Count | None = Field(default=None, ge=1, le=10_000, description="null starts anywhere.")
    direction: Literal[Direction, "both"] = "both"
    start_offset_m: Number = Field(default=0.3, ge=0, le=100)
    start_heading_rad: Number = Field(default=0.3, ge=0, le=3.15)
    max_steps: Count | None = Field(default=200, ge=1, le=MAX_STEPS)
    wall_margin_m: Number = Field(
        default=0.0, ge=0, le=1, description="In training, the car is this much wider each side."
    )
    extra_noise: Share = Field(default=0.0, description="Added to `sensor_noise` in training.")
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
    tracks: tuple[TrackName, ...] = Field(default=(), max_length=MAX_TRACKS_PER_EXPERIMENT)
    direction: Literal[Direction, "both"] = "forward"


class DrivingSpec(RunKeys):
    task: Literal["line_following"] = "line_following"
    simulator: SimulatorName = "fast"
    look: Look = Field(default="flat", description="Of the world in Gazebo.")
    track: Tracks = "simple"
    car: Car = "planar"
    perception: Perception = LinePerception()
    actions: Actions = "simple"
    agent: Agent = TableAgent()
    reward: Reward = Reward()
    episode: Episode = Episode()
    sensor_noise: Share = Field(
        default=0.0, description="A standard deviation: of half the frame, a range, or 255."
    )
    command_delay: Count = Field(default=0, ge=0, le=MAX_DELAY_STEPS, description="In steps of 50 ms.")
    evaluate: Evaluation = Evaluation()
    imported: bool = Field(default=False, description="Set by `policy import`.")

    @classmethod
    def with_defaults(cls, given: dict[str, Any]) -> dict[str, Any]:
        return fill_defaults(given)

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if self.perception.kind == "line" and self.reward.row not in self.rows:
            raise refuse("reward.row", f"should be one of the watched rows, {list(self.rows)}")
        if self.steps == 0 and not (self.parent or self.imported) and not isinstance(self.agent, PidAgent):
            raise refuse("steps", "should be at least 1, or there is nothing to learn from")
        if self.look != "flat" and "gazebo" not in (self.simulator, self.evaluate.simulator):
            raise refuse("look", "only Gazebo has a lit look")
        if self.simulator == "gazebo" and self.steps and len(self.training_tracks) > 1:
            raise refuse("track", "Gazebo trains on one track at a time")
        return self

    @model_validator(mode="after")
    def _car_can_obey(self) -> Self:
        if self.commands and all(v == 0 for v, _ in self.commands):
            raise refuse("actions", "none of them moves the car")
        if self.car == "turtlebot" and self.perception.kind != "laser":
            raise refuse("perception.kind", "the turtlebot has only a laser")
        pid, top = self.agent if isinstance(self.agent, PidAgent) else None, CARS[self.car].top_speed
        speeds = [pid.speed] if pid else [v for v, _ in self.commands]
        if self.car != "planar" and max(speeds, default=0) > top:
            raise refuse("agent.speed" if pid else "actions", f"the {self.car} goes at most {top:g} m/s")
        return self

    @model_validator(mode="after")
    def _agent_can_learn(self) -> Self:
        agent, perception = self.agent, self.perception
        if not self.commands and agent.kind not in ("ppo", "es", "pid"):
            raise refuse("actions", f"{agent.kind} chooses from a list; ppo and es take continuous actions")
        if agent.kind == "dqn" and agent.preset:
            raise refuse("agent.preset", "dqn has a preset for Chef's Hat alone")
        if perception.kind == "pixels" and not isinstance(agent, DeepAgent):
            raise refuse("agent.kind", "only dqn and ppo learn from pixels")
        if not isinstance(agent, NetworkAgent) and (self.sees_speeds or perception.history > 1):
            raise refuse("perception", "only dqn, ppo and es use `speeds` and `history`")
        if isinstance(agent, EvolutionAgent) and (self.episode.max_steps or MAX_STEPS) > _MAX_TRIAL_STEPS:
            raise refuse(
                "episode.max_steps", f"es needs episodes that end, within {_MAX_TRIAL_STEPS:,} steps"
            )
        if isinstance(agent, DeepAgent):
            if self.simulator == "gazebo" and self.steps and agent.envs > 1:
                raise refuse("agent.envs", "should be 1, since Gazebo has one car")
            each = math.prod(self.observation_shape) * (1 if perception.kind == "pixels" else 4)
            agent.check_memory(each + len(self.commands))
        return self

    @property
    def training_tracks(self) -> tuple[str, ...]:
        return (self.track,) if isinstance(self.track, str) else self.track

    @property
    def rows(self) -> tuple[int, ...]:
        """The watched rows. With pixels one is still watched, for the reward alone."""
        perception = self.perception
        return (
            perception.rows
            if perception.kind == "line"
            else (self.reward.row,) * (perception.kind == "pixels")
        )

    @property
    def readings(self) -> int:
        """A point for each row, or the laser's balance and then its ranges."""
        return 1 + self.perception.sectors if self.perception.kind == "laser" else len(self.rows)

    @property
    def steering_reading(self) -> int:
        """The one that gives the reward's error, the PID's and a table's advice."""
        return self.rows.index(self.reward.row) if self.rows else 0

    @property
    def sector_rule(self) -> str:
        return self.perception.sector_rule if self.perception.kind == "line" else "round"

    @property
    def sees_speeds(self) -> bool:
        return self.perception.kind != "pixels" and self.perception.speeds

    @property
    def observation_shape(self) -> tuple[int, ...]:
        perception = self.perception
        if perception.kind == "pixels":
            return perception.height, perception.width, 3 * perception.history
        return (perception.history * (self.readings + len(self.rows) + 2 * self.sees_speeds),)

    @property
    def commands(self) -> tuple[tuple[float, float], ...]:
        """Empty for continuous actions."""
        return ACTION_SETS[self.actions] if isinstance(self.actions, str) else self.actions

    @property
    def policy_form(self) -> dict[str, Any]:
        senses = {"task": self.task, "perception": self.perception, "actions": self.commands, "car": self.car}
        shape = {f"agent.{key}": getattr(self.agent, key, None) for key in ("hidden", "output")}
        return {"agent.kind": type(self.agent)} | shape | senses | {"reward.row": self._steering_row}

    @property
    def _steering_row(self) -> int | None:
        """The row that the PID or a table's advice goes by, where there are several to choose from."""
        agent = self.agent
        steers = isinstance(agent, PidAgent) or (isinstance(agent, TableAgent) and agent.trust_visits > 0)
        return self.reward.row if steers and len(self.rows) > 1 else None

    @property
    def acting_keys(self) -> tuple[str, ...]:
        # With pixels, the reward's row is also the one that tells a lost line.
        return ("agent.trust_visits", "agent.ties", *["reward.row"] * (self.perception.kind == "pixels"))

    @property
    def learns(self) -> bool:
        return self.steps > 0 and not isinstance(self.agent, PidAgent)

    def unused_keys(self) -> dict[str, str | None]:
        unused = self._unused_in_training() if self.learns else self._unused_without_training()
        if not isinstance(self.agent, TableAgent):
            unused["perception.sector_rule"] = "only a table goes by sectors"
        if not self.evaluate.tracks:
            unused |= {"evaluate": "`evaluate.tracks` is empty", "evaluate.tracks": None}
        trains_in_gazebo = self.learns and self.simulator == "gazebo"
        if not trains_in_gazebo and self.look != self.evaluate.look:
            unused["look"] = "nothing trains in Gazebo, and `evaluate` has a look of its own"
        return unused

    def _unused_in_training(self) -> dict[str, str | None]:
        unused: dict[str, str | None] = {}
        if self.perception.kind == "laser":
            unused |= dict.fromkeys(("reward.row", "episode.lost_seconds"), "a laser sees no line")
        reward = self.reward
        by_error = reward.error or reward.bands or reward.python or self.episode.max_error is not None
        if self.perception.kind == "line" and not (by_error or self._steering_row):
            unused["reward.row"] = "nothing in the reward goes by the line's error"
        if self.readings == 1:
            unused["agent.trust_visits"] = "a table of one row has no other to ask"
        if self.agent.kind == "ppo" and (self.commands or self.parent):
            unused["agent.spread"] = "it is only the first deviation of continuous actions"
        return unused

    def _unused_without_training(self) -> dict[str, str | None]:
        keys = ["seconds", "episode", "reward"]
        if isinstance(self.agent, PidAgent):
            reason = "the PID learns nothing and follows its own formula"
            keys += ["steps", "actions"]
        else:
            reason = "a run of 0 steps only evaluates"
            keys.append("agent")
        if self.simulator != self.evaluate.simulator:
            keys.append("simulator")
        unused: dict[str, str | None] = dict.fromkeys(keys, reason)
        if not set(self.training_tracks) <= set(self.evaluate.tracks):
            unused["track"] = f"{reason}; its laps are on `evaluate.tracks`"
        if isinstance(self.agent, PidAgent) and self.rows:
            unused["reward.row"] = None
        return unused

    @property
    def needs_gazebo(self) -> bool:
        trains = self.simulator == "gazebo" and self.learns
        return trains or (self.evaluate.simulator == "gazebo" and bool(self.evaluate.tracks))

    @property
    def starts_in_gazebo(self) -> bool:
        return self.needs_gazebo and (self.simulator == "gazebo" or not self.steps)

    @property
    def track_names(self) -> set[str]:
        return {*self.training_tracks, *self.evaluate.tracks}
