"""Tables of numbers as people save them: with any usual separator, and decimal points or commas."""

import csv
import re
from collections.abc import Sequence

import numpy as np

from redline.errors import UserError
from redline.formats.arrays import Array

_SEPARATORS = ";\t|,"
# A spreadsheet's errors, such as #N/A and #DIV/0!, start as comments do.
_COMMENT = re.compile(r"\s*#(?![A-Z]+[!?]|[A-Z]+/[A-Z0]|#+$)")

# Its line in the file, and its cells.
Row = tuple[int, list[str]]


def number_in(cell: str) -> float | None:
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None


def split_rows(text: str) -> list[Row]:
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


def numbers_in(cells: list[str]) -> Array:
    """NaN for a cell that is not one."""
    try:
        return np.array(list(map(float, cells)))
    except ValueError:
        return np.array(list(map(number_in, cells)), float)


def _check_marks(rows: list[Row], cells: list[list[str]]) -> None:
    if all(any(mark in "".join(column) for column in cells) for mark in ".,"):
        texts = ["".join(row) for row in zip(*cells, strict=True)]
        line = rows[max(next(at for at, text in enumerate(texts) if mark in text) for mark in ".,")][0]
        raise UserError(f"line {line}: decimal points are mixed with commas; use one, with no thousands mark")


def numbers_of(rows: list[Row], columns: Sequence[int], names: Sequence[str]) -> tuple[Array, list[int]]:
    """Those columns of the rows that are not comments, and the line of each."""
    rows = [row for row in rows if not ("#" in row[1][0] and _COMMENT.match(row[1][0]))]
    width = len(rows[0][1]) if rows else 0
    for line, row in rows:
        if len(row) > width and "".join(row[width:]).strip():
            raise UserError(f"line {line}: has more columns than line {rows[0][0]}")
    cells = [[row[column] if column < len(row) else "" for _, row in rows] for column in columns]
    numbers = np.column_stack([numbers_in(column) for column in cells])
    for at, column in np.argwhere(~np.isfinite(numbers))[:1]:
        found = cells[column][at].strip()[:40]
        raise UserError(f"line {rows[at][0]}: {names[column]} should be a number, not {found!r}")
    _check_marks(rows, cells)
    return numbers, [line for line, _ in rows]


def named_numbers(data: bytes, names: Sequence[str]) -> tuple[Array, list[int]]:
    """`numbers_of` the columns that a header gives these names, in any order and among any others."""
    rows = split_rows(data.decode("utf-8-sig", errors="replace"))
    for position, (line, cells) in enumerate(rows):
        header = [cell.strip("# ").lower() for cell in cells if cell != "#"]
        if set(names) <= set(header):
            for name in names:
                if header.count(name) > 1:
                    raise UserError(f"line {line}: two columns are named {name}")
            return numbers_of(rows[position + 1 :], [header.index(name) for name in names], names)
    raise UserError(f"found no header with the columns {', '.join(names)}; save the table as UTF-8 text")
