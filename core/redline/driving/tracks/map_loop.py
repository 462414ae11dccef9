"""Finding the circuit in an occupancy map. What is not known to be free is wall."""

import cv2
import numpy as np

from redline.driving.tracks.map_file import OccupancyMap
from redline.driving.tracks.outlines import area, check_size, middle_line, outlined_track, trace_outlines
from redline.driving.tracks.track import Points, Track, distance_to_outlines
from redline.errors import FieldError, UserError
from redline.formats.arrays import Array
from redline.spec.options import ImportOptions

# Less than this is a post or a speck, and no infield.
_LEAST_INFIELD_M = 1.0
# A second island this large, by itself and beside the first, makes a second way round.
_FORK_M2 = 4.0
_FORK_SHARE = 0.1


def _sealed(free: Array) -> Array:
    """Without the gaps between wall pixels that meet only at a corner."""
    free = free.copy()
    upper, lower = free[:-1], free[1:]
    while (
        gaps := (upper[:, :-1] == lower[:, 1:])
        & (upper[:, 1:] == lower[:, :-1])
        & (upper[:, :-1] != upper[:, 1:])
    ).any():
        upper[:, :-1] &= ~gaps
        upper[:, 1:] &= ~gaps
    return free


def _road(free: Array, pixel_m: float, start: complex | None) -> tuple[Array, complex]:
    """The free region round the largest infield, or the one at `start`: its pixels, and their corner."""
    picture = _sealed(free).view(np.uint8)
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(picture, connectivity=4)
    # A region along most of the picture's edge is the world outside the circuit.
    rim = np.r_[labels[0], labels[-1], labels[:, 0], labels[:, -1]]
    outside = np.bincount(rim, minlength=len(boxes)) > len(rim) / 2
    infields: dict[int, float] = {}
    for contour in cv2.findContours(picture, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        label = int(labels[contour[0, 0, 1], contour[0, 0, 0]])
        # Only the contour of a hole has a positive area.
        enclosed = cv2.contourArea(contour, oriented=True)
        if (
            enclosed > 0
            and max(cv2.boundingRect(contour)[2:]) * pixel_m >= _LEAST_INFIELD_M
            and not outside[label]
        ):
            infields[label] = max(enclosed, infields.get(label, 0.0))
    if not infields:
        cause = (
            "no walled-in free space goes all the way round an infield"
            if free.any()
            else "none of it is free"
        )
        raise UserError(
            f"the map has no loop: {cause}; look for a blocked road or a gap in the outer wall, "
            "and check `negate` and `free_thresh`"
        )
    chosen = max(infields, key=lambda label: infields[label])
    if start is not None:
        row, column = int(start.imag // pixel_m), int(start.real // pixel_m)
        chosen = int(labels[row, column]) if 0 <= row < len(labels) and 0 <= column < len(labels[0]) else 0
        if chosen not in infields:
            raise FieldError("start", "is not on the road of a loop; import without it to see a preview")
    left, top, width, height, _ = boxes[chosen]
    road = labels[top : top + height, left : left + width] == chosen
    return np.pad(road, 1).view(np.uint8), complex(left - 1, top - 1) * pixel_m


def _middle(outlines: list[Points], pixel_m: float) -> Points:
    """It passes each obstacle on the side with more room."""
    around, infield, *obstacles = outlines
    if obstacles and abs(area(obstacles[0])) > max(_FORK_M2, _FORK_SHARE * abs(area(infield))):
        raise UserError(
            "the map has more than one loop: its road forks or crosses; wall off all ways but one"
        )
    inner = [infield]
    outer = [around]
    for obstacle in obstacles:
        to_inner, to_outer = (distance_to_outlines(obstacle, [wall]).min() for wall in (infield, around))
        (inner if to_inner < to_outer else outer).append(obstacle)
    return middle_line(inner, outer, pixel_m)


def track_from_map(occupancy: OccupancyMap, options: ImportOptions) -> tuple[Track, list[str]]:
    pixel_m = occupancy.pixel_m * options.scale
    origin = occupancy.origin * options.scale
    turn = np.exp(1j * occupancy.yaw)
    start = complex(*options.start) if options.start else 0j
    road, corner = _road(occupancy.free, pixel_m, (start - origin) / turn if options.start else None)
    drawn = trace_outlines(road, pixel_m)
    check_size(drawn)
    line = origin + (_middle(drawn, pixel_m) + corner) * turn
    outlines = [origin + (outline + corner) * turn for outline in drawn]
    at = np.abs(line - start).argmin()
    direction = options.direction or ("anticlockwise" if line[at].real > line[at - 1].real else "clockwise")
    track = outlined_track(
        line[::-1] if direction == "clockwise" else line, start, outlines, options.stripe_m
    )
    x, y = track.line[0].real, track.line[0].imag
    notes = [f"the lap starts at {x:.2f}, {y:.2f} and runs {direction}"]
    if len(outlines) > 2:
        notes.append(f"kept {len(outlines) - 2} obstacle(s) on the road as walls")
    return track, notes
