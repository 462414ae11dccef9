"""A track is a closed centre line with a distance to the wall on each side, and perhaps outlines."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from redline.formats.arrays import Array, fingerprint, pack, unpack
from redline.spec.limits import DEFAULT_STRIPE_M

SPACING_M = 0.25

Floats = NDArray[np.float64]
Points = NDArray[np.complex128]


def chords(line: Points) -> Points:
    """From each point of a loop to the next."""
    return np.roll(line, -1) - line


def turns(line: Points) -> Floats:
    """The change of heading at each point of a loop, in radians, left positive."""
    ahead = chords(line)
    return np.angle(ahead / np.roll(ahead, 1))


def _rounded(values: Array) -> Array:
    # Rounding keeps the last bits of a machine's maths library out of the hash; adding 0 drops -0.
    return np.round(values, 5) + 0.0


def _segments(outlines: Sequence[Points]) -> tuple[Points, Points]:
    return np.concatenate(outlines), np.concatenate([np.roll(outline, -1) for outline in outlines])


def distances_to_segments(places: Points, starts: Points, ends: Points) -> Array:
    """A row for each place, and a column for each segment."""
    lengths = np.abs(ends - starts)
    seen = (places[:, None] - starts) * ((ends - starts) / lengths).conj()
    beyond = seen.real - seen.real.clip(0, lengths)
    return np.asarray(np.sqrt(beyond * beyond + seen.imag * seen.imag))


def distance_to_outlines(places: Points, outlines: Sequence[Points]) -> Floats:
    starts, ends = ((points - places[0]).astype("c8") for points in _segments(outlines))
    batches = np.array_split((places - places[0]).astype("c8"), len(places) // 128 + 1)
    nearest = [distances_to_segments(batch, starts, ends).min(axis=1) for batch in batches]
    return np.concatenate(nearest, dtype=float)


@dataclass(frozen=True, eq=False)
class Track:
    """Rows of x, y, right width and left width in metres, about `SPACING_M` apart, in driving order.

    With `outlines`, those are the walls: closed polygons of x + iy, each with the road on its left. A width
    is then the distance to the nearest wall on that side.
    """

    points: Floats
    stripe_m: float = DEFAULT_STRIPE_M
    outlines: tuple[Points, ...] = ()

    @classmethod
    def from_line(
        cls,
        line: Points,
        right: Floats | float,
        left: Floats | float,
        stripe_m: float,
        outlines: Sequence[Points] = (),
    ) -> Self:
        columns = np.broadcast_arrays(line.real, line.imag, right, left)
        return cls(_rounded(np.column_stack(columns)), stripe_m, tuple(map(_rounded, outlines)))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        arrays = unpack(data)
        outlines = np.split(arrays["outlines"], arrays["outline_starts"]) if "outlines" in arrays else []
        return cls(arrays["points"], float(arrays["stripe_m"]), tuple(outlines))

    @property
    def arrays(self) -> dict[str, Any]:
        """What is stored and hashed."""
        arrays = {"points": self.points, "stripe_m": self.stripe_m}
        if self.outlines:
            arrays["outlines"] = np.concatenate(self.outlines)
            arrays["outline_starts"] = np.cumsum([len(outline) for outline in self.outlines])[:-1]
        return arrays

    def to_bytes(self) -> bytes:
        return pack(self.arrays)

    @cached_property
    def sha256(self) -> str:
        return fingerprint(self.arrays)

    @property
    def walls(self) -> tuple[Points, ...]:
        """Closed polygons with the road on their left, whether or not it has outlines."""
        return self.outlines or (self.beside(self.left_m)[::-1], self.beside(-self.right_m))

    @property
    def segments(self) -> tuple[Points, Points]:
        """The first and second points of every piece of wall."""
        return _segments(self.walls)

    @cached_property
    def line(self) -> Points:
        """The centre line as x + iy."""
        return self.points[:, 0] + 1j * self.points[:, 1]

    @cached_property
    def tangents(self) -> Points:
        """Unit vectors that halve the turn at each point."""
        ahead = chords(self.line)
        ahead /= np.abs(ahead)
        both = ahead + np.roll(ahead, 1)
        return np.asarray(both / np.abs(both))

    @property
    def right_m(self) -> Floats:
        return self.points[:, 2]

    @property
    def left_m(self) -> Floats:
        return self.points[:, 3]

    @cached_property
    def length_m(self) -> float:
        return float(np.abs(chords(self.line)).sum())

    @cached_property
    def narrowest_m(self) -> float:
        """The least distance from the line to a wall."""
        return float(self.points[:, 2:].min())

    @property
    def tightest_radius_m(self) -> float:
        return float(self.length_m / len(self.line) / np.abs(turns(self.line)).max())

    def beside(self, left_m: Floats | float) -> Points:
        """The centre line moved to its left; a negative distance moves it right."""
        return np.asarray(self.line + 1j * self.tangents * left_m)
