"""Track files as tables of text: x, y and, optionally, the widths to the right and left."""

import re
from dataclasses import dataclass

import numpy as np

from redline.driving.tracks.mistaken import refuse_cone_tags, refuse_degree_headings, refuse_gps_format
from redline.driving.tracks.track import Floats, Points, Track
from redline.errors import UserError
from redline.formats.number_text import number_table
from redline.formats.tables import Row, number_in, numbers_in, numbers_of, split_rows

_COLUMNS = ("x", "y", "right", "left")
_FILLER_WORDS = {"m", "metres", "meters", "w", "tr", "width", "track", "wall", "pos", "centre", "center"}
# Other programs take these rows for comments.
_WALL_ROW = re.compile(r"^# wall (\d+) (\S+) (\S+)[ \t]*(?:\r?\n|$)", re.MULTILINE)


@dataclass(frozen=True)
class Outline:
    """A track as its file gives it."""

    # Columns x and y, then right and left if there are widths.
    points: Floats
    # Where each point stands in the file, for messages.
    lines: list[int]
    counted_in: str = "line"

    def place(self, point: int | np.integer) -> str:
        return f"{self.counted_in} {self.lines[point]}"


def _words(cell: str) -> list[str]:
    return [word for word in re.findall(r"[a-z]+", cell.lower()) if word not in _FILLER_WORDS]


def _named_columns(line: int, header: list[str]) -> list[int] | None:
    names = [" ".join(_words(cell)) for cell in header if cell != "#"]
    if "x" not in names or "y" not in names:
        return None
    for name in _COLUMNS:
        if names.count(name) > 1:
            raise UserError(f"line {line}: two columns are named {name}")
    found = [names.index(name) for name in _COLUMNS if name in names]
    if len(found) < len(_COLUMNS) and re.search("right|left|width", " ".join(header).lower()):
        raise UserError(f"line {line}: give both widths in metres, named w_tr_right_m and w_tr_left_m")
    return found


def _find_columns(rows: list[Row]) -> tuple[list[int], list[Row]]:
    """The columns to read, and the rows that hold points."""
    for position, (line, cells) in enumerate(rows):
        if columns := _named_columns(line, cells):
            return columns, rows[position + 1 :]
        filled = [index for index, cell in enumerate(cells) if cell.strip()]
        if sum(number_in(cells[index]) is not None for index in filled) < 2:
            continue
        above = [cell for cell in rows[position - 1][1] if cell.strip()] if position else []
        if above:
            refuse_degree_headings(rows[position - 1][0], above)
        if len(above) >= len(filled):
            names = ", ".join(above)[:100]
            raise UserError(
                f"line {rows[position - 1][0]}: no columns are named x and y, in metres (found {names})"
            )
        if len(filled) not in (2, 4):
            raise UserError(
                f"line {line}: with no header, give x, y or x, y, right, left; found {len(filled)} columns"
            )
        return filled, rows[position:]
    raise UserError("found no rows of numbers; a track is a table of x and y in metres, saved as UTF-8 text")


def read_table(data: bytes) -> Outline:
    text = data.decode("utf-8-sig", errors="replace")
    refuse_gps_format(text)
    rows = split_rows(_WALL_ROW.sub("", text))
    refuse_cone_tags([cells for _, cells in rows])
    columns, rows = _find_columns(rows)
    return Outline(*numbers_of(rows, columns, _COLUMNS))


def read_walls(data: bytes) -> tuple[Points, ...]:
    """The outlines that `track_csv` wrote, if any."""
    walls: dict[str, list[complex]] = {}
    for number, *cells in _WALL_ROW.findall(data.decode("utf-8-sig", errors="replace")):
        x, y = numbers_in(cells)
        if not (abs(x) < 1e9 and abs(y) < 1e9):
            raise UserError(f"wall {number}: should hold numbers of metres, not {' '.join(cells)[:60]!r}")
        walls.setdefault(number, []).append(complex(x, y))
    return tuple(map(np.array, walls.values()))


def track_csv(track: Track) -> str:
    walls = (
        f"# wall {number} {place.real!r} {place.imag!r}\n"
        for number, outline in enumerate(track.outlines, 1)
        for place in outline.tolist()
    )
    return number_table("# x_m,y_m,w_tr_right_m,w_tr_left_m", "%r,%r,%r,%r", track.points) + "".join(walls)
