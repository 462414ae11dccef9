"""The defaults that depend on a run's own tracks."""

from collections.abc import Mapping, Sequence
from typing import Any

from redline.driving.spec import DrivingSpec
from redline.driving.tracks.track import Track
from redline.driving.vehicles.presets import CARS
from redline.errors import FieldError
from redline.spec.base import section_of

# A default margin takes at most this share of the gap between the car and the nearest wall.
_MARGIN_SHARE = 0.35


def fit_to_tracks(spec: DrivingSpec, given: Mapping[str, Any], tracks: Sequence[Track]) -> DrivingSpec:
    """Shrinks a default wall margin to suit the narrowest track, and refuses a given one that cannot fit."""
    margin = spec.episode.wall_margin_m
    if not (margin and spec.learns):
        return spec
    gap = min(float(track.points[:, 2:].min()) for track in tracks) - CARS[spec.car].half_width
    if "wall_margin_m" not in section_of(given, "episode"):
        fitted = min(margin, round(max(_MARGIN_SHARE * gap, 0.0), 3))
        return spec.model_copy(update={"episode": spec.episode.model_copy(update={"wall_margin_m": fitted})})
    if margin >= gap:
        raise FieldError(
            "episode.wall_margin_m", f"should be under {gap:.2f} m, the car's gap to the track's nearest wall"
        )
    return spec
