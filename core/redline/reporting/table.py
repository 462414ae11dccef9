"""A table that can be shown, or saved for a spreadsheet or for LaTeX, with its text staying text."""

import csv
import io
import json
from dataclasses import dataclass
from typing import Any

Cell = str | int | float | None
_LATEX = {mark: f"\\{mark}" for mark in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    # After a line break, either would be read as its argument.
    "[": "{[}",
    "*": "{*}",
}


def setting(value: Any) -> Cell:
    """A value from a spec, as one cell."""
    if isinstance(value, dict) and "kind" in value:
        return " ".join(str(value[key]) for key in ("kind", "preset", "rows") if value.get(key))
    return json.dumps(value) if isinstance(value, list | dict | bool) else value


def shown(cell: Cell) -> str:
    return "\N{EN DASH}" if cell is None else f"{cell:,}" if isinstance(cell, int) else str(cell)


def _inert(cell: Cell) -> Cell:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    header: list[str]
    rows: list[list[Cell]]

    def csv(self) -> str:
        text = io.StringIO()
        # Programs find columns by name, so each margin is named after what it belongs to.
        names = [
            f"{self.header[at - 1]} margin" if name == "±" else name for at, name in enumerate(self.header)
        ]
        lines: list[Any] = [names, *self.rows]
        csv.writer(text).writerows(map(_inert, line) for line in lines)
        return text.getvalue()

    def latex(self) -> str:
        def line(cells: Any) -> str:
            texts = ("--" if cell is None else shown(cell).translate(str.maketrans(_LATEX)) for cell in cells)
            return " & ".join(texts) + r" \\"

        opening = rf"\begin{{tabular}}{{l{'r' * (len(self.header) - 1)}}}"
        return "\n".join(
            [
                opening,
                r"\hline",
                line(self.header),
                r"\hline",
                *map(line, self.rows),
                r"\hline",
                r"\end{tabular}",
                "",
            ]
        )
