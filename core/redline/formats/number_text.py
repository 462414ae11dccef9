"""Writing many numbers as text."""

from redline.formats.arrays import Array

_ROWS_AT_ONCE = 4096


def number_table(header: str, line: str, rows: Array) -> str:
    """Text with a line for each row. `line` has a % field for each column."""
    parts = (rows[first : first + _ROWS_AT_ONCE] for first in range(0, len(rows), _ROWS_AT_ONCE))
    return f"{header}\n" + "".join(f"{line}\n" * len(part) % tuple(part.ravel().tolist()) for part in parts)
