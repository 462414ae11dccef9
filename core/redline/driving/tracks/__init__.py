"""Circuits: their geometry, the built-in ones, and track files."""

import re

CIRCUITS = ("simple", "nurburgring", "montreal")
MAZE = "maze"
GENERATED = "generated-"
SMALL = "small-"
MIN_POINTS = 8
MIN_RADIUS_M = 1.0


def is_built_in(name: str) -> bool:
    return name in (*CIRCUITS, MAZE) or bool(re.fullmatch(rf"({GENERATED}|{SMALL})[0-9]{{1,9}}", name))
