"""Whether a run's car and sensor can be used on a track."""

import math

from redline.driving.spec import DrivingSpec
from redline.driving.tracks.track import Track
from redline.driving.vehicles.base import Body
from redline.errors import FieldError
from redline.spec.run import RunSpec


def require_room(body: Body, name: str, track: Track, key: str) -> None:
    """On the line, the body must clear the walls at any heading. Then it fits every corner and start."""
    needed = body.half_width if body.round else math.hypot(body.half_length, body.half_width)
    if track.narrowest_m <= needed:
        scale = math.floor(10 * needed / max(track.narrowest_m, 0.001) + 1) / 10
        raise FieldError(
            key,
            f"'{name}' is too narrow for the car: a wall is {track.narrowest_m:.2f} m from the line, and a "
            f"body of {2 * body.half_length:g} x {2 * body.half_width:g} m needs {needed:.2f} m; "
            f"use a smaller car, or import the track {scale:g} times as large",
        )


def require_fit(spec: RunSpec, name: str, track: Track, key: str) -> None:
    """`key` is the one that names the track."""
    if not isinstance(spec, DrivingSpec):
        return
    require_room(spec.vehicle.body, name, track, key)
    if track.outlines and spec.perception.uses_camera:
        problem = f"the walls of '{name}' are outlines, which a driver cannot use a camera between"
        raise FieldError(key, f"{problem}; use `perception: {{kind: laser}}`")
