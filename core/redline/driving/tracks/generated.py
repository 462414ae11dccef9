"""Seeded circuits: a random polygon with rounded corners."""

import numpy as np
from scipy.spatial import KDTree

from redline.driving.tracks.arcs import trace_arcs
from redline.driving.tracks.track import SPACING_M, Points, Track, chords, turns
from redline.spec.limits import DEFAULT_STRIPE_M

_WALL_M = 1.55
_RADII_M = (3.0, 25.0)
_SHARPEST_RAD = np.radians(150)


def _draw(rng: np.random.Generator) -> Points | None:
    count = int(rng.integers(9, 18))
    bearings = (np.arange(count) + rng.uniform(-0.35, 0.35, count)) * 2 * np.pi / count
    corners = rng.uniform(25, 75, count) * np.exp(1j * bearings * rng.choice([-1, 1]))
    corners = corners.real * rng.uniform(1, 1.6) + 1j * corners.imag
    bends, sides = turns(corners), chords(corners)
    lengths, per_radius = np.abs(sides), np.tan(np.abs(bends) / 2)
    fitting = 0.45 * np.minimum(lengths, np.roll(lengths, 1)) / per_radius
    radii = np.minimum(np.exp(rng.uniform(np.log(_RADII_M[0]), np.log(_RADII_M[1]), count)), fitting)
    if np.abs(bends).max() > _SHARPEST_RAD or radii.min() < _RADII_M[0]:
        return None
    cut = radii * per_radius
    straights = lengths - cut - np.roll(cut, -1)
    first = int(straights.argmax())
    pieces = np.roll(np.column_stack([radii * np.abs(bends), straights]).ravel(), -2 * first - 1)
    turning = np.roll(np.column_stack([bends, np.zeros(count)]).ravel(), -2 * first - 1)
    return trace_arcs(0j, float(np.angle(sides[first])), pieces, turning)


def _keeps_clear(line: Points) -> bool:
    room = 3 * _WALL_M
    near = KDTree(np.column_stack([line.real, line.imag])).query_pairs(room, output_type="ndarray")
    apart = near[:, 1] - near[:, 0]
    return bool(np.minimum(apart, len(line) - apart).max() * SPACING_M < 2 * room)


def generate_track(seed: int) -> Track:
    rng = np.random.default_rng(seed)
    while (line := _draw(rng)) is None or not _keeps_clear(line):
        pass
    return Track.from_line(line, _WALL_M, _WALL_M, DEFAULT_STRIPE_M)
