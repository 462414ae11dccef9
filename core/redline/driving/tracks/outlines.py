"""From a picture of a road to its outlines, and from those to a track with a line down the middle."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d

from redline.driving.tracks import MIN_POINTS
from redline.driving.tracks.track import SPACING_M, Points, Track, chords, distance_to_outlines
from redline.errors import UserError
from redline.formats.arrays import Array
from redline.spec.limits import MAX_OUTLINE_M, MAX_WALL_SEGMENTS

# Just enough to turn a staircase of pixels into a straight wall.
_TOLERANCE_PIXELS = 0.8
_SUBPIXEL_BITS = 4
_SMOOTHING_M = 0.3
# Square metres of road times wall segments, which is what `wall_grid` costs.
_MOST_WORK = 1e8


def area(loop: Points) -> float:
    """Positive if the loop runs anticlockwise."""
    return float(((loop - loop[0]).conj() * chords(loop)).imag.sum() / 2)


def check_size(outlines: Sequence[Points]) -> None:
    places = np.concatenate(outlines)
    across = max(np.ptp(places.real), np.ptp(places.imag))
    if across > MAX_OUTLINE_M:
        raise UserError(f"the walls are {across:,.0f} m across, and the limit is {MAX_OUTLINE_M:,.0f} m")
    road_m2 = sum(area(outline) + np.abs(chords(outline)).sum() for outline in outlines)
    most = int(min(MAX_WALL_SEGMENTS, _MOST_WORK / max(road_m2, 1)))
    if len(places) > most:
        raise UserError(f"the walls have {len(places):,} segments, and the limit for this road is {most:,}")


def filled(outlines: Sequence[Points], pixel_m: float, shape: tuple[int, int], grown: int = 0) -> Array:
    """1 between the outlines and on them. Rows go with y and columns with x, from a corner at 0."""
    polygons = [
        np.rint((np.column_stack([each.real, each.imag]) / pixel_m - 0.5) * 2**_SUBPIXEL_BITS).astype("i4")
        for each in outlines
    ]
    picture = np.zeros(shape, np.uint8)
    cv2.fillPoly(picture, polygons, (1,), shift=_SUBPIXEL_BITS)
    cv2.polylines(picture, polygons, True, (1,), shift=_SUBPIXEL_BITS)
    return cv2.dilate(picture, np.ones((3, 3), np.uint8), iterations=grown) if grown else picture


def _edges(picture: Array) -> list[Points]:
    """The edges of what is not 0, in pixels, with it on their left; from the most enclosed to the least."""
    edges = []
    for contour in cv2.findContours(picture, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]:
        middles = (contour[:, 0, 0] + 0.5 + 1j * (contour[:, 0, 1] + 0.5))[::-1]
        # A contour goes through the middles of the last pixels, and the edge is half a pixel further out.
        ahead = np.roll(middles, -1) - np.roll(middles, 1)
        longer = np.maximum(np.abs(ahead.real), np.abs(ahead.imag))
        edges.append(middles - 0.5j * ahead * longer / (ahead * ahead.conj()).real.clip(1))
    return sorted(edges, key=lambda edge: -abs(area(edge)))


def trace_outlines(road: Array, pixel_m: float) -> list[Points]:
    """Of a road in one piece: its outer wall, and then the walls of what it surrounds, largest first."""
    outlines = []
    for edge in _edges(road):
        points = np.column_stack([edge.real, edge.imag]).astype(np.float32)
        kept = cv2.approxPolyDP(points, _TOLERANCE_PIXELS, True)[:, 0].astype(float)
        outline = kept[:, 0] + 1j * kept[:, 1] if len(kept) > 3 else edge
        outlines.append(outline[chords(outline) != 0] * pixel_m)
    return outlines


def _resampled(loop: Points, spacing_m: float, start_m: float = 0.0) -> Points:
    marks = np.r_[0, np.cumsum(np.abs(chords(loop)))]
    count = max(round(marks[-1] / spacing_m), MIN_POINTS)
    wanted = (np.linspace(0, marks[-1], count, endpoint=False) + start_m) % marks[-1]
    return np.asarray(np.interp(wanted, marks, np.r_[loop, loop[0]]))


def middle_line(inner: Sequence[Points], outer: Sequence[Points], pixel_m: float) -> Points:
    """Anticlockwise, and as far from the `inner` outlines as from the `outer`, whose first is round all."""
    corner = complex(outer[0].real.min(), outer[0].imag.min()) - (2 + 2j) * pixel_m
    around, *islands = (outline - corner for outline in outer)
    shape = (int(around.imag.max() / pixel_m) + 3, int(around.real.max() / pixel_m) + 3)
    off_inner = 1 - filled([outline - corner for outline in inner], pixel_m, shape)
    off_outer = filled([around, *islands], pixel_m, shape)
    # A wall thinner than a pixel must stay a wall.
    for outline in (around, *islands):
        places = _resampled(outline, pixel_m / 2) / pixel_m
        off_outer[places.imag.astype(int), places.real.astype(int)] = 0
    to_inner, to_outer = (cv2.distanceTransform(off, cv2.DIST_L2, 5) for off in (off_inner, off_outer))
    # Less than any real difference, and more than the last bits in which machines differ.
    edge = _edges((to_inner + 0.001 < to_outer).view(np.uint8))[0]
    line = _resampled(edge * pixel_m + corner, pixel_m)
    half_width = np.median(to_outer[edge.imag.astype(int), edge.real.astype(int)]).clip(1).round(1)
    return np.asarray(gaussian_filter1d(line, min(_SMOOTHING_M / pixel_m, half_width / 3), mode="wrap"))


def outlined_track(line: Points, start: complex, outlines: Sequence[Points], stripe_m: float) -> Track:
    """With the start line where `line` passes nearest to `start`."""
    line = _resampled(np.roll(line, -int(np.abs(line - start).argmin())), SPACING_M)
    return measured_track(line, outlines, stripe_m)


def measured_track(line: Points, outlines: Sequence[Points], stripe_m: float) -> Track:
    """With its widths measured from the line to the outlines."""
    # Rounded first, so that a track that is exported and imported measures the same.
    line = line.round(5)
    outlines = [outline.round(5) for outline in outlines]
    anticlockwise = area(line) > 0
    contour = np.column_stack([(line - line[0]).real, (line - line[0]).imag]).astype(np.float32)
    sides: dict[bool, list[Points]] = {True: [], False: []}
    for outline in outlines:
        place = outline[0] - line[0]
        inside = cv2.pointPolygonTest(contour, (place.real, place.imag), False) > 0
        sides[inside == anticlockwise].append(outline)
    if not all(sides.values()):
        raise UserError("the line should run between an outer wall and an inner one")
    right, left = (distance_to_outlines(line, sides[on_left]).round(3) for on_left in (False, True))
    return Track.from_line(line, right, left, stripe_m, outlines)
