"""The circuits that ship with Redline, each described as a chain of arcs."""

import tomllib
from functools import lru_cache
from importlib.resources import files

import numpy as np

from redline.driving.tracks import GENERATED, SMALL
from redline.driving.tracks.arcs import trace_arcs
from redline.driving.tracks.track import Track


@lru_cache(maxsize=128)
def builtin_track(name: str) -> Track:
    if name.startswith(GENERATED):
        # It needs scipy, which is slow to import.
        from redline.driving.tracks.generated import generate_track

        return generate_track(int(name.removeprefix(GENERATED)))
    if name.startswith(SMALL):
        from redline.driving.tracks.small import generate_small_track

        return generate_small_track(int(name.removeprefix(SMALL)))
    circuit = tomllib.loads((files("redline.driving.tracks") / "circuits" / f"{name}.toml").read_text())
    lengths, degrees = np.array(circuit["arcs"]).T
    start = complex(*circuit["start_m"])
    line = trace_arcs(start, np.radians(circuit["heading_deg"]), lengths, np.radians(degrees))
    return Track.from_line(line, circuit["wall_m"], circuit["wall_m"], circuit["stripe_m"])
