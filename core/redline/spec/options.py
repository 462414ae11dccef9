"""The options of the lab's other operations."""

from pydantic import Field

from redline.spec.base import Count, Number, Section, TrackName
from redline.spec.driving import Direction, Evaluation, SimulatorName
from redline.tracks import DEFAULT_STRIPE_M


class ImportOptions(Section):
    name: TrackName
    scale: Number = Field(default=1.0, ge=1e-6, le=1e6)
    stripe_m: Number = Field(default=DEFAULT_STRIPE_M, ge=0.01, le=0.5)
    replace: bool = False


class LapRequest(Section):
    track: TrackName
    simulator: SimulatorName = "fast"
    direction: Direction = "forward"
    laps: Count = Field(default=1, ge=1, le=100)
    attempts: Count = Field(default=3, ge=1, le=10)


def lap_requests(evaluation: Evaluation) -> list[LapRequest]:
    directions = ("forward", "reverse") if evaluation.direction == "both" else (evaluation.direction,)
    shared = evaluation.model_dump(exclude={"tracks", "direction"})
    return [
        LapRequest(track=track, direction=way, **shared) for track in evaluation.tracks for way in directions
    ]
