"""A Q-table for people and for spreadsheets."""

import csv
import io

from redline.driving.sensors.sectors import ROW_STATES, sectors_of
from redline.driving.spec import driving_spec
from redline.errors import UserError
from redline.learning.policy import Policy
from redline.results import QState, QTable


def q_table_of(policy: Policy) -> QTable:
    spec, arrays = driving_spec(policy), policy.arrays
    if "advice" not in arrays:
        raise UserError(f"a {spec.agent.kind} agent has no Q-table; its policy exports as .npz")
    digits = spec.perception.n_readings
    trust_visits = getattr(spec.agent, "trust_visits", 0) if digits > 1 else 0
    learned = zip(*(arrays[name].tolist() for name in ("states", "values", "visits")), strict=True)
    fallback = zip(
        range(ROW_STATES), arrays["advice"].tolist(), arrays["advice_visits"].tolist(), strict=True
    )
    return QTable(
        rows=spec.rows,
        columns=spec.perception.state_columns,
        controls={control.name: control.unit for control in spec.vehicle.controls},
        actions=spec.commands,
        states=[
            QState(
                sectors=sectors_of(code, digits),
                values=values,
                visits=visits,
                trusted=min(visits) >= trust_visits,
            )
            for code, values, visits in learned
        ],
        advice_row=spec.reward.row if trust_visits and spec.rows else None,
        advice=[
            QState(sectors=sectors_of(code, 1), values=values, visits=visits, trusted=True)
            for code, values, visits in fallback
            if trust_visits
        ],
    )


def q_table_csv(table: QTable) -> str:
    """A line for each state and action. An empty sector means that the line was not seen."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([*table.columns, *table.controls, "value", "visits", "trusted"])
    for state in table.states:
        for command, value, visits in zip(table.actions, state.values, state.visits, strict=True):
            writer.writerow([*state.sectors, *command, value, visits, int(state.trusted)])
    return text.getvalue()
