"""Files that are mistaken for a centre line in metres: lists of cones, and degrees from GPS."""

import re
from collections.abc import Sequence

import numpy as np

from redline.driving.tracks import MIN_POINTS
from redline.driving.tracks.track import Floats, Points, chords, turns
from redline.errors import UserError

_NOT_CONES = "a track is its centre line, once round in driving order"
_NOT_DEGREES = "a track is x and y in metres, so project them first (to UTM, say); no scale can do that"
_GPS_FORMATS = {"GPX": r"<gpx\b", "KML": r"<kml\b", "GeoJSON": r'"coordinates"\s*:'}
_DEGREES_HEADING = re.compile(r"(?<![a-z])(?:(lat)(?:itude)?|lon|lng|long|longitude)(?![a-z])")
_CONE_HEADING = re.compile(r"cone[ _-]?(type|colou?r|class|id)")
_CONE_TAG = re.compile(r"(?:(?:big|large|small|cone)[ _-]?)*(blue|yellow|orange)(?:[ _-]?cone)?")

# No circuit spans more degrees, and no land lies nearer to 0° N, 0° E.
_WIDEST_DEGREES = 0.5
_NEAREST_LAND_DEGREES = 3.0

_MOST_CONES = 5000
_CONES_SAMPLED = 200
_NEIGHBOURS = 8
# The share of points that must look like cones. The rest allows for those that mark the start.
_MOST = 0.7
_WIDEST_LANE_M = 8.0
_LANE_TOLERANCE = 0.2
# Further columns in a list of cones are flags or variances, which are smaller than any width.
_LEAST_WIDTH_M = 0.25


def refuse_gps_format(text: str) -> None:
    if text.lstrip().startswith(("<", "{", "[")):
        for name, mark in _GPS_FORMATS.items():
            if re.search(mark, text):
                raise UserError(f"a {name} file holds degrees of latitude and longitude; {_NOT_DEGREES}")


def refuse_degree_headings(line: int, header: Sequence[str]) -> None:
    found = [_DEGREES_HEADING.search(cell.lower()) for cell in header]
    if {bool(match[1]) for match in found if match} == {True, False}:
        raise UserError(f"line {line}: the columns are degrees of latitude and longitude; {_NOT_DEGREES}")


def refuse_degrees(points: Floats) -> None:
    """Degrees make a tiny shape far from the origin, where a small track in metres lies around it."""
    places = points[:, :2]
    if len(places) < MIN_POINTS:
        return
    reach = np.abs(places).max(axis=0)
    on_earth = reach.min() <= 90 and _NEAREST_LAND_DEGREES < reach.max() <= 360
    # A circuit may lie across the 180th meridian, or across 0 where longitudes run to 360.
    if on_earth and 0 < np.ptp(np.unwrap(places, period=360, axis=0), axis=0).max() < _WIDEST_DEGREES:
        raise UserError(
            f"the points, such as {places[0, 0]:g}, {places[0, 1]:g}, are degrees of latitude and longitude; "
            + _NOT_DEGREES
        )


def refuse_cone_tags(rows: Sequence[Sequence[str]]) -> None:
    sample = rows[:: len(rows) // _CONES_SAMPLED + 1]
    cells = [cell.strip("# ").lower() for row in sample for cell in row]
    colours = [match[1] for match in map(_CONE_TAG.fullmatch, cells) if match]
    coloured = {"blue", "yellow"} <= set(colours) and 2 * len(colours) > len(sample)
    if coloured or any(map(_CONE_HEADING.fullmatch, cells)):
        raise UserError(f"this is a list of cones, which mark the edges; {_NOT_CONES}")


def _zigzags(line: Points) -> bool:
    """As cones do that are listed left, right, left."""
    bends = turns(line)
    swings = (np.abs(bends) > np.radians(45)) & (bends * np.roll(bends, 1) < 0)
    return bool(swings.mean() > _MOST)


def _in_two_rows(line: Points, scale: float) -> bool:
    """Whether most points have a close neighbour to one side that the file reaches only by a long way."""
    ahead = chords(line)
    along = np.cumsum(np.abs(ahead)) - np.abs(ahead)
    sample = np.arange(0, len(line), len(line) // _CONES_SAMPLED + 1)
    near = np.argsort(np.abs(line - line[sample, None]), axis=1)[:, 1 : _NEIGHBOURS + 1]
    offsets = line[near] - line[sample, None]
    route = np.abs(along[near] - along[sample, None])
    route = np.minimum(route, np.abs(ahead).sum() - route)
    aside = np.abs(np.sin(np.angle(offsets * offsets[:, :1].conj()))) > np.sqrt(0.5)
    far = route > 3 * np.abs(offsets)
    # The nearest neighbour gives the bearing, and may itself be the one across the lane.
    across = (aside & (far | far[:, :1])) & (np.abs(offsets) * min(scale, 1) < _WIDEST_LANE_M)
    if across.any(axis=1).mean() < _MOST:
        return False
    # A lane keeps its width, which the gaps in a winding circuit do not.
    gaps = np.where(far, np.abs(offsets), np.inf).min(axis=1)
    if (np.abs(gaps / np.median(gaps) - 1) < _LANE_TOLERANCE).mean() < _MOST:
        return False
    # A real track may run back beside itself, but then it turns round in a curve.
    same_way = (ahead[near] * ahead[sample, None].conj()).real[far] > 0
    return bool(same_way.mean() > 0.5 or np.abs(turns(line)).max() > np.radians(60))


def refuse_cones(points: Floats, scale: float) -> None:
    """Cones with no tags, known by how they lie. No point may repeat the one before."""
    has_widths = points.shape[1] > 2 and np.median(points[:, 2:].min(axis=1)) > _LEAST_WIDTH_M
    if has_widths or not 2 * MIN_POINTS <= len(points) <= _MOST_CONES:
        return
    line = points[:, 0] + 1j * points[:, 1]
    if _zigzags(line) or _in_two_rows(line, scale):
        raise UserError(f"the points lie in two rows side by side, like a list of cones; {_NOT_CONES}")
