"""The options of the lab's other operations."""

from typing import Annotated, Literal

from pydantic import Field

from redline.results import State
from redline.spec.base import Count, Number, Section, TrackName
from redline.spec.laps import POINT_ROWS, Car, Look, SimulatorName
from redline.spec.limits import DEFAULT_STRIPE_M, MAX_PAGE, MAX_ROWS


class ImportOptions(Section):
    name: TrackName
    scale: Number = Field(default=1.0, ge=1e-6, le=1e6)
    stripe_m: Number = Field(default=DEFAULT_STRIPE_M, ge=0.01, le=0.5)
    replace: bool = False
    start: tuple[Annotated[Number, Field(ge=-1e9, le=1e9)], ...] | None = Field(
        default=None, min_length=2, max_length=2, description="Of a map: x and y, in metres after scaling."
    )
    direction: Literal["clockwise", "anticlockwise"] | None = Field(default=None, description="Of a map.")


class FrameOptions(Section):
    """For the default camera, whose rows 0 and 1 look past its clip."""

    rows: tuple[Annotated[Count, Field(ge=2, le=239)], ...] = Field(
        default=POINT_ROWS[3], min_length=1, max_length=MAX_ROWS
    )


class PolicyOptions(Section):
    format: Literal["npz", "onnx"] = "npz"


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
