"""The options of the lab's other operations."""

from typing import Any

from pydantic import Field

from redline.driving.sensors.base import POINT_ROWS, Row
from redline.driving.spec import Car, Direction, Evaluation, LapOptions, Look, SimulatorName
from redline.driving.tracks import DEFAULT_STRIPE_M
from redline.results import State
from redline.spec.base import Count, Number, Section, TrackName
from redline.spec.limits import MAX_PAGE, MAX_ROWS


class ImportOptions(Section):
    name: TrackName
    scale: Number = Field(default=1.0, ge=1e-6, le=1e6)
    stripe_m: Number = Field(default=DEFAULT_STRIPE_M, ge=0.01, le=0.5)
    replace: bool = False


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


class FrameOptions(Section):
    rows: tuple[Row, ...] = Field(default=POINT_ROWS[3], min_length=1, max_length=MAX_ROWS)


class FreeRun(Section):
    track: TrackName
    car: Car
    look: Look


class Listing(Section):
    """Which experiments to list, newest first."""

    state: State | None = None
    owner: str | None = Field(default=None, max_length=200)
    name: str | None = Field(default=None, max_length=200, description="Text that the name contains.")
    before: str | None = Field(default=None, max_length=64, description="The last id of the page before.")
    limit: Count = Field(default=50, ge=1, le=MAX_PAGE)


class Ranking(Section):
    """Which laps a leaderboard compares. All are forward, and from rest."""

    car: Car = "planar"
    simulator: SimulatorName = "fast"
    limit: Count = Field(default=20, ge=1, le=MAX_PAGE)


class TokenRequest(Section):
    user: str = Field(pattern=r"^\w[\w.@ -]{0,63}$")
    admin: bool = False


def lap_requests(evaluation: Evaluation) -> list[LapRequest]:
    directions = ("forward", "reverse") if evaluation.direction == "both" else (evaluation.direction,)
    shared = evaluation.model_dump(exclude={"tracks", "direction"})
    return [
        LapRequest(track=track, direction=way, **shared) for track in evaluation.tracks for way in directions
    ]
