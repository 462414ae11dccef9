"""How a line point, which is a column of an image, becomes a sector and a table's state."""

from functools import lru_cache

import numpy as np

from redline.formats.arrays import Array
from redline.kernels.jit import inlined

# The line point of a row that holds no line.
NOT_SEEN = -1.0
LAST_SECTOR = 8
# A row's state is its sector plus 8, or this when the line is not seen.
LOST_STATE = 2 * LAST_SECTOR + 1
ROW_STATES = LOST_STATE + 1


def _points(width: int) -> Array:
    return np.arange(NOT_SEEN, width, 0.5)


def sectors_by_point(width: int, rule: str) -> Array:
    """`round` is ours. In the rules of the tables that we import, the last sector is a lost line."""
    offsets = (width / 2 - _points(width)) / (width / (2 * LAST_SECTOR))
    return {"round": np.rint(offsets), "truncate": np.trunc(offsets) + 1, "floor": np.floor(offsets) + 1}[
        rule
    ]


@lru_cache(maxsize=32)
def states_by_point(width: int, rule: str = "round") -> Array:
    """Line points are whole or half pixels, and looking their state up is quicker than dividing."""
    return np.where(_points(width) < 0, LOST_STATE, sectors_by_point(width, rule) + LAST_SECTOR).astype("u1")


@inlined
def row_state(states: Array, point: float) -> int:
    return int(states[np.uint64(int(2.0 * point + 2.0))])


@inlined
def points_code(states: Array, points: Array) -> int:
    """One number for the states of all rows, with the first row as the leading digit."""
    code = 0
    for point in points:
        code = code * ROW_STATES + row_state(states, point)
    return code


def point_in(sector: int | None, width: int, rule: str) -> float | None:
    """A line point in the middle of a sector, or None if the rule has no such sector."""
    if sector is None:
        return NOT_SEEN
    points = _points(width)
    inside = points[(sectors_by_point(width, rule) == sector) & (points >= 0)]
    return float(inside[len(inside) // 2]) if len(inside) else None


def sectors_of(code: int, rows: int) -> list[int | None]:
    """Each row's sector in a state code, left positive; None where the line is not seen."""
    states = (code // ROW_STATES**place % ROW_STATES for place in reversed(range(rows)))
    return [None if state == LOST_STATE else state - LAST_SECTOR for state in states]
