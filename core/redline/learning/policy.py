"""A trained driver together with the spec that gives its values meaning, and its file formats."""

import json
from dataclasses import dataclass
from typing import Self

from redline.driving.sensors.camera import ROW_STATES, sectors
from redline.driving.spec import DrivingSpec
from redline.errors import UserError
from redline.formats.arrays import Arrays, pack, unpack
from redline.results import QState, QTable
from redline.spec.agents import TableAgent
from redline.spec.experiment import RunSpec, parse_run


@dataclass(frozen=True)
class Policy:
    spec: RunSpec
    arrays: Arrays

    @classmethod
    def from_npz(cls, data: bytes) -> Self:
        arrays = unpack(data)
        return cls(parse_run(json.loads(str(arrays.pop("spec")))), arrays)

    @property
    def driving(self) -> DrivingSpec:
        if not isinstance(self.spec, DrivingSpec):
            raise UserError(
                "this run plays Chef's Hat, so it has no laps or Q-table; its policy exports as .npz"
            )
        return self.spec

    def to_npz(self) -> bytes:
        return pack(self.arrays | {"spec": self.spec.model_dump_json()})

    def q_table(self) -> QTable:
        agent, rows, digits = self.driving.agent, self.driving.rows, self.driving.readings
        if not isinstance(agent, TableAgent):
            raise UserError(f"a {agent.kind} agent has no Q-table; its policy exports as .npz")
        advised = digits > 1 and agent.trust_visits > 0
        learned = zip(*(self.arrays[name].tolist() for name in ("states", "values", "visits")), strict=True)
        advice = zip(
            range(ROW_STATES),
            self.arrays["advice"].tolist(),
            self.arrays["advice_visits"].tolist(),
            strict=True,
        )
        return QTable(
            rows=rows,
            columns=[f"sector_row_{row}" for row in rows]
            or ["balance", *(f"range_{n}" for n in range(1, digits))],
            actions=self.driving.commands,
            states=[
                QState(
                    sectors=sectors(code, digits),
                    values=values,
                    visits=visits,
                    trusted=not advised or min(visits) >= agent.trust_visits,
                )
                for code, values, visits in learned
            ],
            advice_row=self.driving.reward.row if advised and rows else None,
            advice=[
                QState(sectors=sectors(code, 1), values=values, visits=visits, trusted=True)
                for code, values, visits in advice
                if advised
            ],
        )
