"""Q-tables: their layout, and driving greedily by one."""

from typing import NamedTuple

import numpy as np

from redline.driving.sensors.camera import LAST_SECTOR, ROW_STATES, row_state, state_code
from redline.driving.sensors.laser import range_level
from redline.driving.simulator import Actor, advance
from redline.driving.spec import DrivingSpec
from redline.driving.state import Simulation
from redline.formats.arrays import Arrays
from redline.kernels.jit import Array, Record, inlined, kernel
from redline.kernels.rng import randint
from redline.spec.agents import TableAgent

EMPTY = -1


class Table(NamedTuple):
    """A hash table of the states met so far, so its size follows experience and not 18 ** rows."""

    codes: Array
    # A row for each slot of `codes`, then the one-row table. That gives its advice in states where
    # some action has had fewer than `trust_visits` tries.
    values: Array
    visits: Array
    advice_row: int
    trust_visits: int
    commands: Array
    random_ties: bool


@inlined
def find_slot(codes: Array, code: int) -> int:
    """Where a state is, or else the empty slot where it belongs."""
    mask = np.uint64(len(codes) - 1)
    slot = (np.uint64(code) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(36) & mask
    while codes[slot] != code and codes[slot] != EMPTY:
        slot = (slot + np.uint64(1)) & mask
    return int(np.int64(slot))


@kernel
def _insert_all(codes: Array, new_codes: Array, slots: Array) -> None:
    for index in range(len(new_codes)):
        slots[index] = find_slot(codes, new_codes[index])
        codes[slots[index]] = new_codes[index]


def empty_policy(actions: int) -> Arrays:
    return {
        "states": np.zeros(0, np.int64),
        "values": np.zeros((0, actions)),
        "visits": np.zeros((0, actions), np.int64),
        "advice": np.zeros((ROW_STATES, actions)),
        "advice_visits": np.zeros((ROW_STATES, actions), np.int64),
    }


def load_table(spec: DrivingSpec, policy: Arrays) -> Table:
    """A table at most a quarter full, holding a policy's states."""
    assert isinstance(spec.agent, TableAgent)
    count, actions = policy["values"].shape
    capacity = max(256, 1 << (4 * count).bit_length())
    table = Table(
        codes=np.full(capacity, EMPTY, np.int64),
        values=np.vstack([np.zeros((capacity, actions)), policy["advice"]]),
        visits=np.vstack([np.zeros((capacity, actions), np.int64), policy["advice_visits"]]),
        advice_row=spec.steering_reading,
        trust_visits=spec.agent.trust_visits if spec.readings > 1 else 0,
        commands=np.array(spec.commands, float),
        random_ties=spec.agent.ties == "random",
    )
    slots = np.empty(count, np.int64)
    _insert_all(table.codes, policy["states"], slots)
    table.values[slots], table.visits[slots] = policy["values"], policy["visits"]
    return table


def table_policy(table: Table) -> Arrays:
    """The learned values in order of state, whatever the table's capacity."""
    slots = np.flatnonzero(table.codes != EMPTY)
    slots = slots[np.argsort(table.codes[slots])]
    return {
        "states": table.codes[slots],
        "values": table.values[slots],
        "visits": table.visits[slots],
        "advice": table.values[-ROW_STATES:].copy(),
        "advice_visits": table.visits[-ROW_STATES:].copy(),
    }


@inlined
def best_action(values: Array, dice: Record, random_ties: bool = True) -> int:
    """The action of greatest value. Of several, one at random, or else the first."""
    best, top, tied = 0, values[0], False
    for action in range(1, len(values)):
        value = values[action]
        tied |= value == top
        best = action if value > top else best
        top = value if value > top else top
    if tied and random_ties:
        ties = 0
        for action in range(len(values)):
            if values[action] == top:
                ties += 1
                best = action if randint(dice, ties) == 0 else best
    return best


@inlined
def state_of(sim: Simulation) -> int:
    if not sim.world.rules.laser:
        return state_code(sim.readings, sim.world.rules.sector_rule)
    code = row_state(sim.readings[0], 0)
    for metres in sim.readings[1:]:
        # Stored as a sector is, so that one function reads both kinds of state back.
        code = code * ROW_STATES + LAST_SECTOR + range_level(metres)
    return code


@inlined
def advice_slot(table: Table, readings: Array) -> int:
    return len(table.codes) + row_state(readings[np.uint64(table.advice_row)], 0)


@inlined
def acting_slot(table: Table, slot: int, advice: int) -> int:
    """Whose action values the driver goes by: the state's own, or the one-row table's."""
    if table.trust_visits:
        for tries in table.visits[np.uint64(slot)]:
            if tries < table.trust_visits:
                return advice
    return slot


@inlined
def issue(commands: Array, action: int, drive: Record) -> None:
    v, w = commands[np.uint64(action), 0], commands[np.uint64(action), 1]
    # The processor guesses that the command is unchanged, and starts the next step without waiting for it.
    if (v != drive.command_v) | (w != drive.command_w):
        drive.command_v, drive.command_w = v, w


@inlined
def _steer(sim: Simulation, table: Table) -> bool:
    slot = find_slot(table.codes, state_of(sim))
    values = table.values[acting_slot(table, slot, advice_slot(table, sim.readings))]
    issue(table.commands, best_action(values, sim.drive, table.random_ties), sim.drive)
    return True


@kernel
def _drive_fast(sim: Simulation, table: Table, until: int) -> None:
    while advance(sim, until) and _steer(sim, table):
        pass


def table_pilot(spec: DrivingSpec, policy: Arrays) -> Actor:
    return Actor(load_table(spec, policy), _steer, _drive_fast)
