"""What a user can ask an explanation about."""

import re
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from redline.results import Method
from redline.spec.base import Count, Number, Section, TrackName, refuse
from redline.spec.laps import Direction, LapRequest, Look, SimulatorName, Start
from redline.spec.limits import HAND, JOKER


def _listed(**words: int | None) -> BeforeValidator:
    """Accepts a list, or text such as `3, 5 5` in which some words stand for values."""

    def split(given: Any) -> Any:
        if given is None:
            return None
        items = given if isinstance(given, list | tuple) else [given]
        parts = [
            part
            for item in items
            for part in (re.findall(r"[^\s,;\[\]]+", item) if isinstance(item, str) else [item])
        ]
        return [words.get(part.lower(), part) if isinstance(part, str) else part for part in parts]

    return BeforeValidator(split)


Card = Annotated[Count, Field(ge=1, le=JOKER)]
_CARDS = _listed(j=JOKER, joker=JOKER)


# Keys that mean something only for one kind of moment.
_COMPANIONS = {
    ("speed", "turn"): ("state", "frame"),
    ("simulator", "look", "direction", "laps", "attempts", "start"): ("track",),
    ("board", "played", "others", "passed", "opening"): ("hand",),
}


class Question(Section):
    """Give a `state`, a `track` and `step`, a `hand`, or a `match` and `step`."""

    method: Method = "calibrated"
    why_not: Count | None = Field(default=None, description="An action to compare with the chosen one.")
    state: Annotated[list[Count | None] | None, _listed(lost=None, none=None, null=None)] = Field(
        default=None, description="A sector for each row, or `lost`."
    )
    speed: Number | None = Field(default=None, ge=0, le=20)
    turn: Number | None = Field(default=None, ge=-10, le=10)
    track: TrackName | None = None
    simulator: SimulatorName = "fast"
    look: Look = "flat"
    direction: Direction = "forward"
    laps: Count = 1
    attempts: Count = 3
    start: Start = 0.0
    match: Count | None = Field(default=None, ge=0, lt=2**32, description="The number of a sample match.")
    step: Count | None = Field(default=None, ge=0)
    hand: Annotated[Annotated[list[Card], Field(min_length=1, max_length=HAND)] | None, _CARDS] = None
    board: Annotated[list[Card] | None, _CARDS] = None
    played: Annotated[list[Card] | None, _CARDS] = Field(
        default=None, description="Cards discarded before those on the board."
    )
    others: Annotated[
        Annotated[list[Annotated[Count, Field(ge=0, le=HAND)]], Field(min_length=3, max_length=3)] | None,
        _listed(),
    ] = Field(default=None, description="The next three players' numbers of cards.")
    passed: Annotated[list[Annotated[Count, Field(ge=1, le=3)]] | None, _listed()] = Field(
        default=None, description="Which of those three have passed."
    )
    opening: bool = False

    @model_validator(mode="after")
    def _one_moment(self) -> Self:
        given = [key for key in ("state", "track", "hand", "match") if getattr(self, key) is not None]
        if len(given) > 1:
            raise refuse(given[1], f"cannot be given with {given[0]}")
        if (self.step is None) == (self.track is not None or self.match is not None):
            raise refuse("step", "goes with a track or a match, and each of those needs one")
        for keys, leaders in _COMPANIONS.items():
            for key in keys:
                if self._sets(key) and not set(given or ["frame"]) & set(leaders):
                    raise refuse(key, f"goes only with a {' or a '.join(leaders)}")
        return self

    def _sets(self, key: str) -> bool:
        return bool(getattr(self, key) != type(self).model_fields[key].default)

    @property
    def lap(self) -> LapRequest:
        return LapRequest.checked(**self.model_dump(include=set(LapRequest.model_fields)))
