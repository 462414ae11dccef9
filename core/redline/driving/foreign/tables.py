"""RL-Studio's and the thesis's Q-tables, as plain data that may be sent to a server."""

import re
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from redline.driving.foreign.plain_pickle import read_plain_pickle
from redline.driving.spec import Actions, DrivingSpec
from redline.driving.tracks import CIRCUITS
from redline.errors import FieldError, UserError
from redline.formats.arrays import Arrays
from redline.formats.npy import is_npy, read_npy
from redline.spec.base import Count, Number, Section
from redline.spec.experiment import Name
from redline.spec.laps import Row
from redline.spec.limits import MAX_ACTIONS, MAX_FOREIGN_VALUES, MAX_ROWS

_SECTORS = 17
_LOST = 9
Entry = tuple[
    list[Annotated[Count, Field(ge=-7, le=_LOST)]],
    Annotated[Count, Field(ge=0, lt=MAX_ACTIONS)],
    Annotated[Number, Field(ge=-1e30, le=1e30)],
]


class ForeignTable(Section):
    name: Name = "imported"
    rows: tuple[Row, ...] = Field(min_length=1, max_length=MAX_ROWS)
    actions: Actions
    sector_rule: Literal["truncate", "floor"] = Field(
        description="RL-Studio truncates, and the thesis rounds down."
    )
    entries: list[Entry] = Field(
        min_length=1, max_length=MAX_FOREIGN_VALUES, description="Sectors, action index and value."
    )

    @property
    def spec(self) -> DrivingSpec:
        perception = {"rows": self.rows, "sector_rule": self.sector_rule}
        # RL-Studio drives by `argmax`, and the thesis draws among equals.
        agent = {"trust_visits": 0, "ties": "first" if self.sector_rule == "truncate" else "random"}
        fixed = {"imported": True, "steps": 0, "agent": agent, "evaluate": {"tracks": CIRCUITS}}
        return DrivingSpec.checked(perception=perception, actions=self.actions, **fixed)

    def policy(self) -> Arrays:
        """A pair that the table lacks is worth 0, as it is in both tools."""
        from redline.driving.controllers.table import empty_policy
        from redline.driving.sensors.sectors import LAST_SECTOR, ROW_STATES

        count = len(self.spec.commands)
        for sectors, action, _ in self.entries:
            if len(sectors) != len(self.rows):
                raise FieldError(
                    "rows", f"lists {len(self.rows)}, and the table has the state {sectors[:MAX_ROWS]}"
                )
            if action >= count:
                raise FieldError("actions", f"lists {count}, and the table has an action numbered {action}")
        states, actions, values = map(np.array, zip(*self.entries, strict=True))
        codes, slots = np.unique(
            (states + LAST_SECTOR) @ ROW_STATES ** np.arange(len(self.rows))[::-1], return_inverse=True
        )
        policy = empty_policy(count) | {"states": codes, "values": np.zeros((len(codes), count))}
        policy["visits"] = np.zeros((len(codes), count), np.int64)
        policy["values"][slots, actions], policy["visits"][slots, actions] = values, 1
        return policy


def _array_entries(data: bytes) -> list[Any]:
    table = read_npy(data)
    if table.ndim != 2 or len(table) != _SECTORS:
        raise UserError(f"the array's shape is {table.shape}; RL-Studio's tables have {_SECTORS} rows")
    # Negative sectors were indices from the end.
    return [
        ([row if row <= _LOST else row - _SECTORS], action, float(value))
        for (row, action), value in np.ndenumerate(table[:, : MAX_ACTIONS + 1])
    ]


def _pickle_entries(data: bytes) -> list[Any]:
    entries = []
    for key, value in read_plain_pickle(data).items():
        if not (
            isinstance(key, tuple)
            and len(key) == 2
            and isinstance(key[0], str)
            and re.fullmatch(r"(-?[0-9])+", key[0])
        ):
            raise UserError(
                "a key of the pickle should be sectors as text and an action, such as ('1-20', 2)"
            )
        entries.append((re.findall(r"-?[0-9]", key[0]), key[1], value))
    return entries


def read_foreign_table(data: bytes, **stated: Any) -> ForeignTable:
    rule, entries = ("truncate", _array_entries(data)) if is_npy(data) else ("floor", _pickle_entries(data))
    table = ForeignTable.checked(sector_rule=rule, entries=entries, **stated)
    if is_npy(data) and len(entries) != _SECTORS * len(table.spec.commands):
        raise FieldError(
            "actions", f"lists {len(table.spec.commands)}, and the table has {len(entries) // _SECTORS}"
        )
    return table
