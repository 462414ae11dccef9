"""`q_learning` and `sarsa`: their settings, a Q-table's layout, and driving greedily by one."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import Field

from redline.driving.controllers.base import DRIVERS, Driver, Ratings, Sensed
from redline.driving.sensors.base import SensorParams, state_code
from redline.driving.sensors.sectors import ROW_STATES, row_state
from redline.driving.simulator import Controller
from redline.driving.step import advance, command_listed, state_codes
from redline.driving.world import Simulation
from redline.formats.arrays import Array, Arrays
from redline.kernels.jit import inlined, kernel
from redline.kernels.rng import Random, randint
from redline.spec.base import Count, Number, Share

EMPTY = -1
_THESIS_AGENT = {
    "learning_rate": 0.8,
    "learning_rate_visits": None,
    "discount": 0.9,
    "epsilon": 0.99,
    "epsilon_decay": 0.998,
    "epsilon_min": 0.05,
    "exploration": "value_noise",
    "first_visit_stores_reward": True,
    "bootstrap_at_failure": True,
    "trust_visits": 0,
}
_THESIS_RUN = {
    "steps": 144_000,
    "reward": {
        "bands": [{"up_to": 0.2, "reward": 10}, {"up_to": 0.4, "reward": 2}, {"up_to": 0.9, "reward": 1}],
        "progress": 0,
        "error": 0,
        "crash": -100,
    },
    "episode": {
        "start_poses": 6,
        "start_offset_m": 0,
        "start_heading_rad": 0,
        "max_steps": None,
        "max_error": 0.9,
    },
}


class Table(NamedTuple):
    """A hash table of the states met so far, so its size follows experience and not 18 ** rows."""

    codes: Array
    # A row for each slot of `codes`, and then the fallback: a table of the steering reading alone, which
    # acts in states where some action has had fewer than `trust_visits` tries.
    values: Array
    visits: Array
    trust_visits: int
    random_ties: bool


@DRIVERS.register("q_learning", "sarsa")
class TableAgent(Driver):
    """Q-learning or SARSA on the sectors of the watched rows."""

    kind: Literal["q_learning", "sarsa"] = "q_learning"
    preset: Literal["thesis"] | None = None
    learning_rate: Number = Field(default=0.5, gt=0, le=1)
    learning_rate_visits: Number | None = Field(
        default=50, gt=0, description="Visits to a pair after which its rate has halved; null keeps it fixed."
    )
    discount: Share = 0.9
    epsilon: Share = 1.0
    epsilon_decay: Share = Field(
        default=0.995, description="Applied at each episode, and every 1,000 steps in one."
    )
    epsilon_min: Share = 0.2
    exploration: Literal["uniform", "value_noise"] = "uniform"
    first_visit_stores_reward: bool = False
    bootstrap_at_failure: bool = False
    trust_visits: Count = Field(
        default=100,
        ge=0,
        le=10**9,
        description="With fewer tries of some action, a state asks the one-row table.",
    )
    ties: Literal["random", "first"] = Field(
        default="random", description="Which of several best actions the finished table takes."
    )
    has_values: ClassVar[bool] = True

    @classmethod
    def with_defaults(cls, given: dict[str, Any]) -> dict[str, Any]:
        return _THESIS_AGENT | given if given.get("preset") == "thesis" else given

    @classmethod
    def preset_defaults(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        return _THESIS_RUN if given.get("preset") == "thesis" else {}

    def table(self, sim: Simulation, policy: Arrays) -> Table:
        """At most a quarter full, and holding the policy's states."""
        count, actions = policy["values"].shape
        capacity = max(256, 1 << (4 * count).bit_length())
        table = Table(
            codes=np.full(capacity, EMPTY, np.int64),
            values=np.vstack([np.zeros((capacity, actions)), policy["advice"]]),
            visits=np.vstack([np.zeros((capacity, actions), np.int64), policy["advice_visits"]]),
            trust_visits=self.trust_visits if len(sim.readings) > 1 else 0,
            random_ties=self.random_ties,
        )
        slots = np.empty(count, np.int64)
        _insert_all(table.codes, policy["states"], slots)
        table.values[slots] = policy["values"]
        table.visits[slots] = policy["visits"]
        return table

    def controller(self, sim: Simulation, policy: Arrays) -> Controller:
        return Controller(self.table(sim, policy), _act, _drive_fast)

    def rater(self, sim: Simulation, policy: Arrays) -> Callable[[Sensed], Ratings]:
        table = self.table(sim, policy)

        def rate(sensed: Sensed) -> Ratings:
            codes = state_codes(sim.world.sensor, sensed.readings)
            slots = np.empty_like(codes)
            _acting_slots(sim.world.sensor, table, sensed.readings, slots)
            # A table knows only its state, so its explanation must not depend on anything finer.
            digits = codes[:, None] // ROW_STATES ** np.arange(len(sim.readings)) % ROW_STATES
            features = (digits[:, :, None] == np.arange(ROW_STATES)).reshape(len(codes), -1)
            return Ratings(features, codes, table.values[slots])

        return rate

    def unused_keys(self, *, readings: int, listed: bool, continues: bool) -> dict[str, str]:
        return {"agent.trust_visits": "a table of one row has no other to ask"} if readings == 1 else {}

    @property
    def goes_by_steering_reading(self) -> bool:
        return self.trust_visits > 0

    @property
    def on_policy(self) -> bool:
        return self.kind == "sarsa"

    @property
    def goes_by_sectors(self) -> bool:
        return True

    @property
    def random_ties(self) -> bool:
        return self.ties == "random"


def empty_policy(actions: int) -> Arrays:
    """A stored policy calls the fallback `advice`."""
    return {
        "states": np.zeros(0, np.int64),
        "values": np.zeros((0, actions)),
        "visits": np.zeros((0, actions), np.int64),
        "advice": np.zeros((ROW_STATES, actions)),
        "advice_visits": np.zeros((ROW_STATES, actions), np.int64),
    }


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


@inlined
def fallback_slot(sensor: SensorParams, table: Table, readings: Array) -> int:
    return len(table.codes) + row_state(sensor.rounded_states, readings[np.uint64(sensor.steering_reading)])


@inlined
def trusted_slot(table: Table, slot: int, fallback: int) -> int:
    """Whose action values the driver goes by: the state's own, or the fallback's."""
    if table.trust_visits:
        for tries in table.visits[np.uint64(slot)]:
            if tries < table.trust_visits:
                return fallback
    return slot


@inlined
def _acting_slot(sensor: SensorParams, table: Table, readings: Array) -> int:
    slot = find_slot(table.codes, state_code(sensor, readings))
    return trusted_slot(table, slot, fallback_slot(sensor, table, readings))


@kernel
def _acting_slots(sensor: SensorParams, table: Table, readings: Array, slots: Array) -> None:
    for index in range(len(slots)):
        slots[index] = _acting_slot(sensor, table, readings[index])


@inlined
def best_action(values: Array, rng: Random, random_ties: bool = True) -> int:
    """The action of greatest value. Of several, one at random, or else the first."""
    best = 0
    top = values[0]
    tied = False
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
                best = action if randint(rng, ties) == 0 else best
    return best


@inlined
def _act(sim: Simulation, table: Table) -> bool:
    values = table.values[_acting_slot(sim.world.sensor, table, sim.readings)]
    command_listed(sim, best_action(values, sim.state, table.random_ties))
    return True


@kernel
def _drive_fast(sim: Simulation, table: Table, until: int) -> None:
    while advance(sim, until) and _act(sim, table):
        pass
