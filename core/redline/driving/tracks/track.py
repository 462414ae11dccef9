"""A track is a closed centre line with a distance to the wall on each side."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from redline.formats.arrays import fingerprint, pack, unpack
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


@dataclass(frozen=True, eq=False)
class Track:
    """Rows of x, y, right width and left width in metres, about `SPACING_M` apart, in driving order."""

    points: Floats
    stripe_m: float = DEFAULT_STRIPE_M

    @classmethod
    def from_line(cls, line: Points, right: Floats | float, left: Floats | float, stripe_m: float) -> Self:
        columns = np.broadcast_arrays(line.real, line.imag, right, left)
        # Rounding keeps the last bits of a machine's maths library out of the hash; adding 0 drops -0.
        return cls(np.round(np.column_stack(columns), 5) + 0.0, stripe_m)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        arrays = unpack(data)
        return cls(arrays["points"], float(arrays["stripe_m"]))

    def to_bytes(self) -> bytes:
        return pack({"points": self.points, "stripe_m": self.stripe_m})

    @cached_property
    def sha256(self) -> str:
        return fingerprint({"points": self.points, "stripe_m": self.stripe_m})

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
