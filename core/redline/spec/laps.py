"""How laps are asked for."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from redline.spec.base import Count, Number, Section, TrackName, refuse
from redline.spec.limits import MAX_FRAME_HEIGHT, MAX_STARTS, MAX_TRACKS_PER_EXPERIMENT
from redline.spec.registry import Registry

# Each `Vehicle`, by the name that `car` gives it.
VEHICLES = Registry[Any](
    "redline.driving.vehicles.ideal",
    "redline.driving.vehicles.racer",
    "redline.driving.vehicles.turtlebot",
    "redline.driving.vehicles.single_track",
)
DEFAULT_CAR = "planar"

Car = Annotated[str, Field(max_length=64), AfterValidator(VEHICLES.require)]
Direction = Literal["forward", "reverse"]
SimulatorName = Literal["fast", "gazebo"]
Look = Literal["flat", "lit"]
# A row of a camera's image, counted down from the horizon.
Row = Annotated[Count, Field(ge=0, lt=MAX_FRAME_HEIGHT // 2)]
Start = Annotated[Number, Field(ge=0, lt=1, description="Where the car starts, as a share of the lap.")]
POINT_ROWS = {1: (60,), 2: (60, 110), 3: (10, 60, 110)}


class LapOptions(Section):
    simulator: SimulatorName = "fast"
    look: Look = "flat"
    laps: Count = Field(default=1, ge=1, le=100)
    attempts: Count = Field(default=3, ge=1, le=10)
    start: Start = 0.0

    @model_validator(mode="after")
    def _look_needs_gazebo(self) -> Self:
        if self.look != "flat" and self.simulator == "fast":
            raise refuse("look", "only Gazebo has a lit look")
        return self


class Evaluation(LapOptions):
    tracks: tuple[TrackName, ...] = Field(default=(), max_length=MAX_TRACKS_PER_EXPERIMENT)
    direction: Literal[Direction, "both"] = "forward"
    starts: Count | None = Field(
        default=None, ge=1, le=100, description="One attempt at one lap from each of this many places."
    )

    @classmethod
    def with_defaults(cls, given: dict[str, Any]) -> dict[str, Any]:
        return {"attempts": 1} | given if given.get("starts") else given

    @model_validator(mode="after")
    def _one_try_from_each_start(self) -> Self:
        for key in ("laps", "attempts"):
            if self.starts and getattr(self, key) != 1:
                raise refuse(key, "should be 1 with `starts`, which gives each start one attempt at one lap")
        if len(self.tracks) * (self.starts or 1) > MAX_STARTS:
            raise refuse("starts", f"times the number of tracks should be at most {MAX_STARTS:,}")
        return self


class LapRequest(LapOptions):
    track: TrackName
    direction: Direction = "forward"

    def as_experiment(self, run_id: str) -> dict[str, Any]:
        """An experiment that drives these laps and nothing else."""
        evaluate = self.model_dump(exclude={"track"}) | {"tracks": [self.track], "starts": None}
        return {
            "name": f"{run_id} on {self.track}" + " in Gazebo" * (self.simulator == "gazebo"),
            "parent": run_id,
            "steps": 0,
            "evaluate": evaluate,
        }


def lap_requests(evaluation: Evaluation) -> list[LapRequest]:
    directions = ("forward", "reverse") if evaluation.direction == "both" else (evaluation.direction,)
    shared = evaluation.model_dump(exclude={"tracks", "direction", "start", "starts"})
    count = evaluation.starts or 1
    starts = [round(evaluation.start + number / count, 6) % 1 for number in range(count)]
    return [
        LapRequest(track=track, direction=way, start=start, **shared)
        for track in evaluation.tracks
        for way in directions
        for start in starts
    ]
