"""What a driver senses."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from redline.spec.base import Count, Section, known_kind, refuse
from redline.spec.limits import MAX_ROWS

POINT_ROWS = {1: (60,), 2: (60, 110), 3: (10, 60, 110)}
# Rows 0 and 1 look past the camera's 15 m clip.
Row = Annotated[Count, Field(ge=2, le=239)]
History = Annotated[Count, Field(ge=1, le=8, description="How many of the latest steps a network sees.")]
Speeds = Annotated[bool, Field(description="Whether a network also sees the car's own v and w.")]


class LinePerception(Section):
    """Where the line crosses some rows of the camera's image. Give `points` or `rows`."""

    kind: Literal["line"] = "line"
    points: Count = Field(default=1, ge=1, le=MAX_ROWS)
    rows: tuple[Row, ...] = Field(default=POINT_ROWS[1], min_length=1, max_length=MAX_ROWS)
    sector_rule: Literal["round", "truncate", "floor"] = Field(
        default="round", description="The others are for imported tables."
    )
    speeds: Speeds = False
    history: History = 1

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


class LaserPerception(Section):
    """The range in the middle of each sector of the scan, and the balance of left and right."""

    kind: Literal["laser"] = "laser"
    sectors: Count = Field(default=5, ge=2, le=MAX_ROWS - 1)
    speeds: Speeds = False
    history: History = 1


class PixelPerception(Section):
    """The whole view in colour, drawn at this size."""

    kind: Literal["pixels"] = "pixels"
    width: Count = Field(default=32, ge=8, le=160)
    height: Count = Field(default=24, ge=8, le=120)
    history: History = 1


Perception = Annotated[
    LinePerception | LaserPerception | PixelPerception,
    Field(discriminator="kind"),
    known_kind("line", "laser", "pixels"),
]
