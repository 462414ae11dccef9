"""Track files as tables of text: x, y and, optionally, the widths to the right and left."""

import csv
import re
from dataclasses import dataclass

import numpy as np

from redline.driving.tracks.mistaken import refuse_cone_tags, refuse_degree_headings, refuse_gps_format
from redline.driving.tracks.track import Floats, Points, Track
from redline.errors import UserError
from redline.formats.number_text import number_table

_COLUMNS = ("x", "y", "right", "left")
_FILLER_WORDS = {"m", "metres", "meters", "w", "tr", "width", "track", "wall", "pos", "centre", "center"}
_SEPARATORS = ";\t|,"
# A spreadsheet's errors, such as #N/A and #DIV/0!, start as comments do.
_COMMENT = re.compile(r"\s*#(?![A-Z]+[!?]|[A-Z]+/[A-Z0]|#+$)")

# Other programs take these rows for comments.
_WALL_ROW = re.compile(r"^# wall (\d+) (\S+) (\S+)[ \t]*(?:\r?\n|$)", re.MULTILINE)

Row = tuple[int, list[str]]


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


def _number(cell: str) -> float | None:
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None


def _words(cell: str) -> list[str]:
    return [word for word in re.findall(r"[a-z]+", cell.lower()) if word not in _FILLER_WORDS]


def _split(text: str) -> list[Row]:
    lines = text.splitlines()
    body = [line for line in lines[len(lines) // 2 :] if re.search(r"\d", line)][:20]
    separator = next(
        (mark for mark in _SEPARATORS if 2 * sum(mark in line for line in body) > len(body)), None
    )
    reader = (
        csv.reader(lines, delimiter=separator, skipinitialspace=True) if separator else map(str.split, lines)
    )
    try:
        return [(number, cells) for number, cells in enumerate(reader, 1) if "".join(cells).strip()]
    except csv.Error as error:
        raise UserError(f"not a table of text: {error}") from None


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
        if sum(_number(cells[index]) is not None for index in filled) < 2:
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


def _numbers(cells: list[str]) -> Floats:
    """NaN for a cell that is not one."""
    try:
        return np.array(list(map(float, cells)))
    except ValueError:
        return np.array(list(map(_number, cells)), float)


def _check_marks(rows: list[Row], cells: list[list[str]]) -> None:
    if all(any(mark in "".join(column) for column in cells) for mark in ".,"):
        texts = ["".join(row) for row in zip(*cells, strict=True)]
        line = rows[max(next(at for at, text in enumerate(texts) if mark in text) for mark in ".,")][0]
        raise UserError(f"line {line}: decimal points are mixed with commas; use one, with no thousands mark")


def read_table(data: bytes) -> Outline:
    text = data.decode("utf-8-sig", errors="replace")
    refuse_gps_format(text)
    rows = _split(_WALL_ROW.sub("", text))
    refuse_cone_tags([cells for _, cells in rows])
    columns, rows = _find_columns(rows)
    rows = [row for row in rows if not ("#" in row[1][0] and _COMMENT.match(row[1][0]))]
    width = len(rows[0][1]) if rows else 0
    for line, row in rows:
        if len(row) > width and "".join(row[width:]).strip():
            raise UserError(f"line {line}: has more columns than line {rows[0][0]}")
    cells = [[row[column] if column < len(row) else "" for _, row in rows] for column in columns]
    points = np.column_stack([_numbers(column) for column in cells])
    for at, column in np.argwhere(~np.isfinite(points))[:1]:
        found = cells[column][at].strip()[:40]
        raise UserError(f"line {rows[at][0]}: {_COLUMNS[column]} should be a number, not {found!r}")
    _check_marks(rows, cells)
    return Outline(points, [line for line, _ in rows])


def read_walls(data: bytes) -> tuple[Points, ...]:
    """The outlines that `track_csv` wrote, if any."""
    walls: dict[str, list[complex]] = {}
    for number, *cells in _WALL_ROW.findall(data.decode("utf-8-sig", errors="replace")):
        x, y = _numbers(cells)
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
