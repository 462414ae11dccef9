"""One run of the line-following task, with every default filled in."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, Discriminator, Field, Tag, model_validator

from redline.driving.controllers.base import DRIVERS, Driver
from redline.driving.defaults import fill_defaults
from redline.driving.sensors.base import SENSORS, Rig, Sensor
from redline.driving.sensors.camera import DEFAULT_CAMERA, Camera
from redline.driving.variation import check_variation
from redline.driving.vehicles.base import Vehicle
from redline.driving.vehicles.single_track import vehicle_of
from redline.errors import FieldError, UserError
from redline.learning.policy import Policy
from redline.results import Run
from redline.spec.base import Count, Number, Section, Share, TrackName, refuse, section_of
from redline.spec.chassis import Chassis
from redline.spec.laps import DEFAULT_CAR, Car, Direction, Evaluation, Look, Row, SimulatorName
from redline.spec.limits import MAX_ACTIONS, MAX_BANDS, MAX_CONTROLS, MAX_DELAY_STEPS, MAX_ROWS, MAX_STEPS
from redline.spec.reward_files import RewardFile
from redline.spec.run import TASK_SPECS, RunSpec
from redline.spec.workload import Spaces

DEFAULT_PERIOD_S = 0.05
# Gazebo's sensors need a whole number of steps in a second, and of milliseconds in a step.
_PERIODS_S = (0.01, 0.02, 0.025, 0.04, 0.05, 0.1)
# A default margin takes at most this share of the gap between the car and the nearest wall.
_MARGIN_SHARE = 0.35
_SIMPLE = ((3.0, 0.0), (2.0, 1.0), (2.0, -1.0))
_SHARP = ((1.0, 1.5), (1.0, -1.5))
ACTION_SETS = {
    "simple": _SIMPLE,
    "medium": _SIMPLE + _SHARP,
    "hard": (*_SIMPLE, (1.5, 1.0), (1.5, -1.0), *_SHARP),
    "continuous": (),
    "throttle": (),
}


def _known_period(period: float) -> float:
    if period not in _PERIODS_S:
        raise ValueError(f"should be one of {', '.join(map(str, _PERIODS_S))}")
    return period


Command = Annotated[tuple[Number, ...], Field(min_length=2, max_length=MAX_CONTROLS)]
Actions = Annotated[
    Annotated[Literal["simple", "medium", "hard", "continuous", "throttle"], Tag("named")]
    | Annotated[tuple[Command, ...], Field(min_length=1, max_length=MAX_ACTIONS), Tag("listed")],
    Discriminator(lambda given: "listed" if isinstance(given, list | tuple) else "named"),
]
Tracks = Annotated[
    Annotated[TrackName, Tag("one")]
    | Annotated[tuple[TrackName, ...], Field(min_length=1, max_length=64), Tag("several")],
    Discriminator(lambda given: "several" if isinstance(given, list | tuple) else "one"),
]
CarOrChassis = Annotated[
    Annotated[Car, Tag("named")] | Annotated[Chassis, Tag("figures")],
    Discriminator(lambda given: "figures" if isinstance(given, Mapping | Chassis) else "named"),
]
Weight = Annotated[Number, Field(ge=-1e6, le=1e6)]


class Band(Section):
    up_to: Share
    reward: Weight


class Reward(Section):
    """A step's reward is the sum of these weighted terms and its band, or `crash` on failure."""

    row: Row = Field(default=60, description="The watched row in which the line's error is taken.")
    bands: tuple[Band, ...] = Field(default=(), max_length=MAX_BANDS)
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


def _agents_that(ability: str) -> str:
    *others, last = (kind for kind in DRIVERS.names() if getattr(DRIVERS[kind], ability))
    return f"{', '.join(others)} and {last}"


class DrivingSpec(RunSpec):
    task: Literal["line_following"] = "line_following"
    simulator: SimulatorName = "fast"
    look: Look = Field(default="flat", description="Of the world in Gazebo.")
    track: Tracks = "simple"
    car: CarOrChassis = DEFAULT_CAR
    camera: Camera = DEFAULT_CAMERA
    period_s: Annotated[Number, AfterValidator(_known_period)] = Field(
        default=DEFAULT_PERIOD_S, description="The time from one command to the next."
    )
    perception: Annotated[Sensor, SENSORS]
    actions: Actions = "simple"
    agent: Annotated[Driver, DRIVERS]
    reward: Reward = Reward()
    episode: Episode = Episode()
    sensor_noise: Share = Field(
        default=0.0, description="A standard deviation: of half the frame, a range, or 255."
    )
    command_delay: Count = Field(default=0, ge=0, le=MAX_DELAY_STEPS, description="In steps.")
    vary: dict[str, tuple[Number, Number]] = Field(
        default={},
        max_length=64,
        description="By dotted key, a range to draw from for each training episode.",
    )
    evaluate: Evaluation = Evaluation()
    imported: bool = Field(default=False, description="Set by `policy import`.")

    @classmethod
    def with_defaults(cls, given: dict[str, Any]) -> dict[str, Any]:
        return fill_defaults(given)

    @classmethod
    def inherited(cls, parent: Run, given: Mapping[str, Any]) -> dict[str, Any]:
        keys = super().inherited(parent, given)
        del keys["look"], keys["imported"]
        if given.get("simulator") not in (None, keys["simulator"]):
            anew = DRIVERS[keys["agent"]["kind"]].pace_keys
            keys["agent"] = {key: value for key, value in keys["agent"].items() if key not in anew}
        if "vary" in given:
            del keys["vary"]
        if section_of(given, "car") and isinstance(keys["car"], str):
            keys["car"] = {"base": keys["car"]}
        reward = section_of(given, "reward")
        if "python" in reward and (reward["python"] or keys["reward"]["python"]):
            # The weights start afresh. The row stays, since the policy may go by it.
            keys["reward"] = {"row": keys["reward"]["row"]}
        return keys

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if self.steps == 0 and self.agent.learns and not (self.parent or self.imported):
            raise refuse("steps", "should be at least 1, or there is nothing to learn from")
        if self.look != "flat" and "gazebo" not in (self.simulator, self.evaluate.simulator):
            raise refuse("look", "only Gazebo has a lit look")
        if self.trains_in_gazebo and len(self.training_tracks) > 1:
            raise refuse("track", "Gazebo trains on one track at a time")
        return self

    @model_validator(mode="after")
    def _chassis_fits(self) -> Self:
        chassis = self.vehicle.chassis
        if chassis and "gazebo" in (self.simulator, self.evaluate.simulator):
            raise refuse("simulator", f"Gazebo moves only ideal cars, and the {self.car_name} has tyres")
        if self.actions == "throttle" and not chassis:
            raise refuse("actions", f"`throttle` is for a car with a motor, and the {self.car_name} is ideal")
        for name in ("steering_delay_s", "motor_delay_s"):
            if getattr(chassis, name, 0.0) > self.period_s:
                raise refuse(f"car.{name}", "should be at most `period_s`; `command_delay` adds whole steps")
        return self

    @model_validator(mode="after")
    def _camera_fits(self) -> Self:
        camera, body = self.camera, self.vehicle.body
        if not self.perception.uses_camera:
            return self
        if not self.vehicle.has_camera:
            raise refuse("perception.kind", f"the {self.car_name} has only a laser")
        if camera.ahead_m > body.half_length or abs(camera.left_m) > body.half_width:
            room = f"at most {body.half_length:g} m ahead and {body.half_width:g} m aside"
            raise refuse("camera", f"should be on the car, {room}")
        if self.rows and self.reward.row not in self.rows:
            raise refuse("reward.row", f"should be one of the watched rows, {list(self.rows)}")
        if not set(self.rows) <= set(usable := camera.usable_rows):
            key = "perception.rows" if hasattr(self.perception, "rows") else "reward.row"
            raise refuse(key, f"this camera sees the road in rows {usable.start} to {usable.stop - 1}")
        return self

    @model_validator(mode="after")
    def _laser_fits(self) -> Self:
        room = max(self.vehicle.body.half_length, self.vehicle.body.laser_ahead)
        if abs(getattr(self.perception, "ahead_m", None) or 0.0) > room:
            raise refuse("perception.ahead_m", f"should be on the car, at most {room:g} m from its centre")
        return self

    @model_validator(mode="after")
    def _car_can_obey(self) -> Self:
        controls, speed = self.vehicle.controls, self.agent.own_speed
        if speed and speed > controls[0].limit:
            raise refuse("agent.speed", f"the {self.car_name} goes at most {controls[0].limit:g} m/s")
        if not self.agent.takes_listed:
            return self
        for command in self.commands:
            if len(command) != len(controls):
                raise refuse("actions", f"each should be [{', '.join(each.name for each in controls)}]")
            for control, value in zip(controls, command, strict=True):
                if abs(value) > control.limit or value < 0 <= control.low:
                    bounds = (
                        f"{'at least 0 and ' * (control.low >= 0)}at most {control.limit:g} {control.unit}"
                    )
                    raise refuse(
                        "actions", f"the {self.car_name}'s {control.name} should be {bounds} (got {value:g})"
                    )
        if self.commands and not any(command[0] for command in self.commands):
            raise refuse("actions", "none of them moves the car")
        return self

    @model_validator(mode="after")
    def _agent_can_learn(self) -> Self:
        agent, sensor = self.agent, self.perception
        if not self.commands and agent.takes_listed and not agent.takes_continuous:
            others = _agents_that("takes_continuous")
            raise refuse("actions", f"{agent.kind} chooses from a list; {others} take continuous actions")
        if self.commands and agent.takes_continuous and not agent.takes_listed:
            raise refuse("actions", f"should be `continuous`, which is all that {agent.kind} takes")
        if agent.needs_sensor not in (None, sensor.kind):
            raise refuse(
                "perception.kind", f"should be {agent.needs_sensor}, which is all that {agent.kind} uses"
            )
        if any(sensor.frame_shape) and not agent.observes_frames:
            raise refuse("agent.kind", f"only {_agents_that('observes_frames')} learn from {sensor.kind}")
        if (sensor.sees_speeds or sensor.history > 1) and not agent.observes:
            raise refuse("perception", f"only {_agents_that('observes')} use `speeds` and `history`")
        if agent.goes_by_sectors and sensor.n_readings > MAX_ROWS:
            problem = f"should be at most {MAX_ROWS - 1} for a table; {_agents_that('observes')} take more"
            raise refuse("perception.sectors", problem)
        agent.check(max_steps=self.episode.max_steps, trains_in_gazebo=self.trains_in_gazebo)
        return self

    @model_validator(mode="after")
    def _can_vary(self) -> Self:
        if self.vary and self.trains_in_gazebo:
            raise refuse("vary", "only the fast simulator varies its episodes")
        check_variation(self)
        return self

    @property
    def memory_bytes(self) -> int:
        itemsize = np.dtype(self.perception.observation_dtype).itemsize
        return self.agent.memory_bytes(Spaces(self.observation_shape, itemsize, self.n_outputs))

    @property
    def vehicle(self) -> Vehicle:
        return vehicle_of(self.car)

    @property
    def car_name(self) -> str:
        return self.car if isinstance(self.car, str) else self.car.base

    @property
    def rig(self) -> Rig:
        return Rig(self.vehicle, self.camera, self.reward.row)

    @property
    def rows(self) -> tuple[int, ...]:
        return self.perception.watched_rows(self.reward.row)

    @property
    def observation_shape(self) -> tuple[int, ...]:
        return self.perception.observation_shape(len(self.vehicle.felt_fields))

    @property
    def commands(self) -> tuple[tuple[float, ...], ...]:
        """Empty for continuous actions."""
        return ACTION_SETS[self.actions] if isinstance(self.actions, str) else self.actions

    @property
    def n_outputs(self) -> int:
        """Of a network: one for each listed action, or for each control."""
        return len(self.commands) or len(self.vehicle.controls)

    @property
    def training_tracks(self) -> tuple[str, ...]:
        return (self.track,) if isinstance(self.track, str) else self.track

    @property
    def lap_tracks(self) -> tuple[str, ...]:
        return self.evaluate.tracks

    @property
    def python_reward(self) -> tuple[str, str | None] | None:
        return (self.reward.python, self.reward.python_sha256) if self.reward.python else None

    def with_python_reward(self, file: RewardFile) -> Self:
        reward = self.reward.model_copy(update={"python": file.path, "python_sha256": file.sha256})
        return self.model_copy(update={"reward": reward})

    def fitted(self, given: Mapping[str, Any], narrowest_m: float) -> Self:
        margin = self.episode.wall_margin_m
        gap = narrowest_m - self.vehicle.body.half_width
        if not (margin and self.learns):
            return self
        if "wall_margin_m" not in section_of(given, "episode"):
            margin = min(margin, round(max(_MARGIN_SHARE * gap, 0.0), 3))
        elif margin >= gap:
            problem = f"should be under {gap:.2f} m, the car's gap to the track's nearest wall"
            raise FieldError("episode.wall_margin_m", problem)
        return self.model_copy(update={"episode": self.episode.model_copy(update={"wall_margin_m": margin})})

    @property
    def trains_in_gazebo(self) -> bool:
        return self.simulator == "gazebo" and self.learns

    @property
    def needs_gazebo(self) -> bool:
        return self.trains_in_gazebo or (self.evaluate.simulator == "gazebo" and bool(self.evaluate.tracks))

    @property
    def starts_in_gazebo(self) -> bool:
        return self.needs_gazebo and (self.simulator == "gazebo" or not self.steps)

    @property
    def _steering_row(self) -> int | None:
        """The row that the policy steers by, where there are several to choose from."""
        return self.reward.row if self.agent.goes_by_steering_reading and len(self.rows) > 1 else None

    @property
    def policy_form(self) -> dict[str, Any]:
        return self.agent.policy_form | {
            "task": self.task,
            "perception": self.perception,
            "actions": self.commands or self.actions,
            "car": self.car_name,
            "car.top_speed_m_s": self.vehicle.top_speed,
            "car.max_steering_rad": self.vehicle.controls[1].high,
            "camera": self.camera,
            "period_s": self.period_s,
            "reward.row": self._steering_row,
        }

    @property
    def acting_keys(self) -> tuple[str, ...]:
        # With frames, the reward's row is also the one that tells a lost line.
        return ("agent.trust_visits", "agent.ties", *["reward.row"] * any(self.perception.frame_shape))

    def unused_keys(self) -> dict[str, str | None]:
        unused = self._unused_in_training() if self.learns else self._unused_without_training()
        if not self.perception.uses_camera:
            unused["camera"] = f"a {self.perception.kind} does not use it"
        if not self.agent.goes_by_sectors:
            unused["perception.sector_rule"] = "only a table goes by sectors"
        if not self.evaluate.tracks:
            unused |= {"evaluate": "`evaluate.tracks` is empty", "evaluate.tracks": None}
        if not self.trains_in_gazebo and self.look != self.evaluate.look:
            unused["look"] = "nothing trains in Gazebo, and `evaluate` has a look of its own"
        return unused

    def _unused_in_training(self) -> dict[str, str | None]:
        unused: dict[str, str | None] = {}
        reward = self.reward
        by_error = reward.error or reward.bands or reward.python or self.episode.max_error is not None
        if not self.rows:
            unused |= dict.fromkeys(
                ("reward.row", "episode.lost_seconds"), f"a {self.perception.kind} sees no line"
            )
        elif len(self.rows) > 1 and not (by_error or self._steering_row):
            unused["reward.row"] = "nothing in the reward goes by the line's error"
        return unused | self.agent.unused_keys(
            readings=self.perception.n_readings, listed=bool(self.commands), continues=bool(self.parent)
        )

    def _unused_without_training(self) -> dict[str, str | None]:
        keys = ["seconds", "episode", "reward", "vary"]
        if self.agent.learns:
            reason = "a run of 0 steps only evaluates"
            keys.append("agent")
        else:
            reason = f"`{self.agent.kind}` learns nothing and follows its own formula"
            keys.append("steps")
        if not (self.agent.takes_listed or self.agent.takes_continuous):
            keys.append("actions")
        if self.simulator != self.evaluate.simulator:
            keys.append("simulator")
        unused: dict[str, str | None] = dict.fromkeys(keys, reason)
        if not set(self.training_tracks) <= set(self.evaluate.tracks):
            unused["track"] = f"{reason}; its laps are on `evaluate.tracks`"
        if not self.agent.learns and self.agent.goes_by_steering_reading and self.rows:
            unused["reward.row"] = None
        return unused


TASK_SPECS.add("line_following", DrivingSpec)


def driving_spec(policy: Policy) -> DrivingSpec:
    if not isinstance(policy.spec, DrivingSpec):
        raise UserError("this run drives no car, so it has no laps or Q-table; its policy exports as .npz")
    return policy.spec
