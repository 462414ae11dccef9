"""How laps are asked for."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from redline.spec.base import Count, Section, TrackName, refuse
from redline.spec.limits import MAX_FRAME_HEIGHT, MAX_TRACKS_PER_EXPERIMENT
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
POINT_ROWS = {1: (60,), 2: (60, 110), 3: (10, 60, 110)}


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


class LapRequest(LapOptions):
    track: TrackName
    direction: Direction = "forward"

    def as_experiment(self, run_id: str) -> dict[str, Any]:
        """An experiment that drives these laps and nothing else."""
        evaluate = self.model_dump(exclude={"track"}) | {"tracks": [self.track]}
        return {
            "name": f"{run_id} on {self.track}" + " in Gazebo" * (self.simulator == "gazebo"),
            "parent": run_id,
            "steps": 0,
            "evaluate": evaluate,
        }


def lap_requests(evaluation: Evaluation) -> list[LapRequest]:
    directions = ("forward", "reverse") if evaluation.direction == "both" else (evaluation.direction,)
    shared = evaluation.model_dump(exclude={"tracks", "direction"})
    return [
        LapRequest(track=track, direction=way, **shared) for track in evaluation.tracks for way in directions
    ]
