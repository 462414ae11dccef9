"""The camera's geometry, and how a position in its image becomes a state."""

import numpy as np

from redline.kernels.jit import Array, inlined

WIDTH_PX = 640
HEIGHT_PX = 480
HORIZON_PX = HEIGHT_PX // 2
CENTRE_PX = 320.0
FOCAL_PX = 320.0
AHEAD_M = 0.45
LEFT_M = 0.04
ABOVE_M = 0.109
CLIP_M = 15.0

# The line point of a row that holds no line.
NOT_SEEN = -1.0
SECTOR_PX = 40.0
LAST_SECTOR = 8
# A row's state is its sector plus 8, or this when the line is not seen.
LOST_STATE = 2 * LAST_SECTOR + 1
ROW_STATES = LOST_STATE + 1

# Line points are whole or half pixels, and looking their state up is quicker than dividing.
_POINTS = np.arange(NOT_SEEN, WIDTH_PX, 0.5)
_OFFSETS = (CENTRE_PX - _POINTS) / SECTOR_PX
# Ours, and then those of the tools whose tables we import. Their last sector doubles as the lost line.
SECTOR_RULES = {
    "round": np.rint(_OFFSETS),
    "truncate": np.trunc(_OFFSETS) + 1,
    "floor": np.floor(_OFFSETS) + 1,
}
_STATES = np.where(_POINTS < 0, LOST_STATE, np.array(list(SECTOR_RULES.values())) + LAST_SECTOR).astype("u1")


def row_distance(row: Array) -> Array:
    """How far ahead of the camera a row, counted down from the horizon, meets the road."""
    return ABOVE_M * FOCAL_PX / (row + 0.5)


@inlined
def row_state(point: float, rule: int) -> int:
    return int(_STATES[np.uint64(rule), np.uint64(int(2.0 * point + 2.0))])


@inlined
def state_code(points: Array, rule: int = 0) -> int:
    """One number for the states of all rows, with the first row as the leading digit."""
    code = 0
    for point in points:
        code = code * ROW_STATES + row_state(point, rule)
    return code


def point_in(sector: int | None, rule: str) -> float | None:
    """A line point in the middle of a sector, or None if the rule has no such sector."""
    points = _POINTS[(SECTOR_RULES[rule] == sector) & (_POINTS >= 0)] if sector is not None else _POINTS[:1]
    return float(points[len(points) // 2]) if len(points) else None


def sectors(code: int, rows: int) -> list[int | None]:
    """Each row's sector in a state code, left positive; None where the line is not seen."""
    states = (code // ROW_STATES**place % ROW_STATES for place in reversed(range(rows)))
    return [None if state == LOST_STATE else state - LAST_SECTOR for state in states]
