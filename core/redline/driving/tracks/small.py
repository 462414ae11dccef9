"""Seeded circuits for 1/10-scale cars: a polygon with hairpins and chicanes let into it, drawn thick."""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.ndimage import minimum_filter1d, uniform_filter1d
from scipy.spatial import KDTree

from redline.driving.tracks.arcs import trace_arcs
from redline.driving.tracks.outlines import area, middle_line, outlined_track, trace_outlines
from redline.driving.tracks.track import SPACING_M, Floats, Points, Track, chords, turns
from redline.formats.arrays import Array
from redline.spec.limits import DEFAULT_STRIPE_M

_LENGTHS_M = (60.0, 250.0)
_HALF_WIDTHS_M = (0.7, 1.25)
_RADII_M = (0.7, 12.0)
# Of the line that is drawn, in square corners and V hairpins. The inner wall comes to a point there.
_SHARP_M = 0.3
_SHARPEST_RAD = np.radians(155)
_THINNEST_WALL_M = 0.16
_PIXEL_M = 0.05
_SUBPIXEL_BITS = 3


class _Plan(NamedTuple):
    corners: Points
    # The radius wanted at each corner. It gets less where its sides are short.
    radii: Floats


class _Course(NamedTuple):
    line: Points
    # The greatest half-width at each point that leaves a wall between it and the rest of the circuit.
    room: Floats


def _radii(rng: np.random.Generator, count: int) -> Floats:
    return np.exp(rng.uniform(np.log(_RADII_M[0]), np.log(_RADII_M[1]), count))


def _polygon(rng: np.random.Generator, length_m: float) -> _Plan:
    count = int(rng.integers(4, 7) + length_m // 35)
    bearings = (np.arange(count) + rng.uniform(-0.4, 0.4, count)) * 2 * np.pi / count
    corners = rng.uniform(0.3, 1, count) * np.exp(1j * bearings * rng.choice([-1, 1]))
    corners = corners.real * rng.uniform(1, 2.2) + 1j * corners.imag
    corners *= length_m / np.abs(chords(corners)).sum() * np.exp(2j * np.pi * rng.random())
    return _Plan(corners, np.where(rng.random(count) < 0.25, _SHARP_M, _radii(rng, count)))


def _feature(rng: np.random.Generator) -> tuple[list[complex], list[float]]:
    """The corners and radii of a detour to the left of a straight that runs along x from 0."""
    mouth = float(rng.uniform(0.7, 2.5))
    depth = rng.uniform(4, 11)
    lean = rng.uniform(-0.5, 0.5) * depth
    match rng.choice(["chicane", "bus stop", "U", "V", "sweep"], p=[0.2, 0.15, 0.2, 0.25, 0.2]):
        case "chicane":
            step = complex(rng.uniform(0.3, 3), rng.uniform(1.2, 3))
            return [0, step, step.real + rng.uniform(4, 9)], [*rng.uniform(0.7, 2, 2), 6.0]
        case "bus stop":
            aside = 1j * rng.uniform(2, 5)
            along = rng.uniform(3.5, 8)
            return [0, aside, aside + along, along], [*rng.choice([_SHARP_M, _SHARP_M, 1.0], 4)]
        case "U":
            apart = rng.uniform(1.65, 2.7) if rng.random() < 0.7 else rng.uniform(2.7, 5)
            return [0, 1j * depth, 1j * depth + apart, apart], [mouth, apart, apart, mouth]
        case "V":
            apart = depth * rng.uniform(0.55, 1.1)
            return [0, 1j * depth + apart / 2 + lean, apart], [mouth, rng.uniform(_SHARP_M, 0.7), mouth]
    along = rng.uniform(7, 16)
    return [0, along / 2 + 0.5j * depth, along], [*rng.uniform(2, _RADII_M[1], 3)]


def _with_feature(rng: np.random.Generator, plan: _Plan) -> _Plan | None:
    shape, radii = _feature(rng)
    sides = chords(plan.corners)
    spare = np.abs(sides) - shape[-1].real - 4.0
    # The longest side stays a straight.
    spare[spare.argmax()] = 0.0
    if not (spare > 0).any():
        return None
    side = rng.choice(np.flatnonzero(spare > 0))
    detour = np.array(shape) if rng.random() < 0.5 else np.conj(shape)
    heading = sides[side] / abs(sides[side])
    corners = plan.corners[side] + (detour + 2.0 + rng.uniform(0, spare[side])) * heading
    return _Plan(np.insert(plan.corners, side + 1, corners), np.insert(plan.radii, side + 1, radii))


def _course(plan: _Plan) -> _Course | None:
    """None if it is too long or too sharp, or runs into itself."""
    bends = turns(plan.corners)
    sides = chords(plan.corners)
    lengths = np.abs(sides)
    if np.abs(bends).max() > _SHARPEST_RAD or lengths.sum() > _LENGTHS_M[1]:
        return None
    per_radius = np.tan(np.abs(bends) / 2)
    radii = np.minimum(plan.radii, 0.499 * np.minimum(lengths, np.roll(lengths, 1)) / per_radius)
    cut = radii * per_radius
    pieces = np.column_stack([radii * np.abs(bends), lengths - cut - np.roll(cut, -1)]).ravel()
    turning = np.column_stack([bends, np.zeros(len(bends))]).ravel()
    heading = sides[-1] / lengths[-1]
    line = trace_arcs(plan.corners[0] - cut[0] * heading, float(np.angle(heading)), pieces, turning)

    # The legs of a V may merge, as far back as they are too close for a wall.
    count = len(line)
    bay = np.full(count, -1)
    apexes = (np.cumsum(pieces) - pieces / 2)[::2] * count / pieces.sum()
    for corner in np.flatnonzero(np.abs(bends) > np.radians(100)):
        reach = (1.3 * per_radius[corner] + 0.5) / SPACING_M
        bay[np.arange(int(apexes[corner] - reach), int(apexes[corner] + reach) + 1) % count] = corner
    tree = KDTree(np.column_stack([line.real, line.imag]))
    one, other = tree.query_pairs(4.2, output_type="ndarray").T
    gaps = np.abs(line[one] - line[other])
    along = np.minimum(other - one, count - other + one) * SPACING_M
    facing = (along > 1.5 * gaps + 0.3) & ((bay[one] < 0) | (bay[one] != bay[other]))
    room = np.full(count, 2.0)
    for ends in (one, other):
        np.minimum.at(room, ends[facing], (gaps[facing] - _THINNEST_WALL_M) / 2)
    return _Course(line, room) if room.min() >= _HALF_WIDTHS_M[0] else None


def _wander(rng: np.random.Generator, count: int, every_m: float) -> Floats:
    """Numbers within ±1 round a lap, which change over about this distance."""
    knots = max(round(count * SPACING_M / every_m), 2)
    return np.interp(
        np.arange(count) * knots / count, np.arange(knots), rng.uniform(-1, 1, knots), period=knots
    )


def _half_widths(rng: np.random.Generator, room: Floats) -> Floats:
    count = len(room)
    widths = (rng.uniform(0.8, 1.15) + rng.uniform(0.05, 0.3) * _wander(rng, count, 10.0)).clip(
        *_HALF_WIDTHS_M
    )
    rough = _wander(rng, count, 15.0) > rng.uniform(-0.5, 1.5)
    widths += rough * rng.uniform(0.03, 0.1) * (1 + _wander(rng, count, 0.7))
    gradual = uniform_filter1d(minimum_filter1d(room, 9, mode="wrap"), 9, mode="wrap")
    return np.asarray(np.minimum(widths, gradual))


def _boxes(rng: np.random.Generator, plan: _Plan, course: _Course, widths: Floats) -> list[Points]:
    """Road beyond the line's width: the outsides of square corners, and bays in the walls."""
    line, room = course
    square = np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j])
    boxes = []
    right_angled = np.abs(np.abs(turns(plan.corners)) - np.pi / 2) < 0.3
    for corner in np.flatnonzero(right_angled & (plan.radii <= _SHARP_M)):
        at = np.abs(line - plan.corners[corner]).argmin()
        side = plan.corners[corner] - plan.corners[corner - 1]
        boxes.append(plan.corners[corner] + square * widths[at] * side / abs(side))
    for at in rng.integers(len(line), size=rng.integers(4)):
        if room.take(range(at - 8, at + 9), mode="wrap").min() >= 2.0:
            reach = widths[at] + rng.uniform(0.2, 0.7)
            box = square.real * rng.uniform(0.4, 1.5) + 0.5j * reach * (square.imag + rng.choice([-1, 1]))
            boxes.append(line[at] + box * (line[at] - line[at - 1]) / SPACING_M)
    return boxes


def _picture(line: Points, widths: Floats, boxes: list[Points]) -> Array:
    def pixels(places: Points) -> Array:
        return np.asarray(
            np.rint((np.column_stack([places.real, places.imag]) / _PIXEL_M - 0.5) * unit), "i4"
        )

    unit = 2**_SUBPIXEL_BITS
    picture = np.zeros((int((line.imag.max() + 3) / _PIXEL_M), int((line.real.max() + 3) / _PIXEL_M)), "u1")
    radii = np.rint((widths / _PIXEL_M - 0.5) * unit).astype(int)
    for middle, radius in zip(pixels(line).tolist(), radii.tolist(), strict=True):
        cv2.circle(picture, middle, radius, (1,), cv2.FILLED, shift=_SUBPIXEL_BITS)
    for box in boxes:
        cv2.fillConvexPoly(picture, pixels(box), (1,), shift=_SUBPIXEL_BITS)
    return picture


def _draw(rng: np.random.Generator, length_m: float) -> Track | None:
    plan = _polygon(rng, length_m)
    if (course := _course(plan)) is None:
        return None
    for _ in range(rng.integers(2, 6 + int(length_m) // 25)):
        if (changed := _with_feature(rng, plan)) and (longer := _course(changed)):
            plan = changed
            course = longer
    widths = _half_widths(rng, course.room)
    corner = complex(course.line.real.min() - 3, course.line.imag.min() - 3)
    boxes = [box - corner for box in _boxes(rng, plan, course, widths)]
    outlines = trace_outlines(_picture(course.line - corner, widths, boxes), _PIXEL_M)
    # Specks are left where the legs of a V merge.
    outlines = [outline for outline in outlines if abs(area(outline)) > 0.05]
    if len(outlines) != 2:
        return None
    line = middle_line(outlines[1:], outlines[:1], 2 * _PIXEL_M)
    sides = chords(plan.corners)
    straight = np.abs(sides).argmax()
    start = plan.corners[straight] + 0.4 * sides[straight] - corner
    track = outlined_track(line if area(course.line) > 0 else line[::-1], start, outlines, DEFAULT_STRIPE_M)
    return track if track.length_m >= _LENGTHS_M[0] and track.narrowest_m >= 0.6 else None


def generate_small_track(seed: int) -> Track:
    rng = np.random.default_rng(seed)
    while (track := _draw(rng, rng.uniform(55, 190))) is None:
        pass
    return track
