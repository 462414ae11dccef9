"""Q-tables for spreadsheets."""

import csv
import io

from redline.results import QTable


def q_table_csv(table: QTable) -> str:
    """A line for each state and action. An empty sector means that the line was not seen."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([*table.columns, "v", "w", "value", "visits", "trusted"])
    for state in table.states:
        for command, value, visits in zip(table.actions, state.values, state.visits, strict=True):
            writer.writerow([*state.sectors, *command, value, visits, int(state.trusted)])
    return text.getvalue()
