"""Training at Chef's Hat. A rival seat learns at tables of its own, against the others' latest networks."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from redline.cards.batch_env import CardsBatchEnv
from redline.cards.players import Network, Player, cast, own_part
from redline.cards.spec import CardsSpec, Seating
from redline.formats.arrays import Array, Arrays
from redline.learning.policy import Policy
from redline.learning.trainer import Trainer, new_trainer
from redline.results import Training


def _as_seen_by(rival: str, seating: Seating) -> Seating:
    ring = ("self", *seating)
    place = ring.index(rival)
    return ring[place + 1 :] + ring[:place]


@dataclass
class _CardJob:
    spec: CardsSpec
    seatings: list[Seating]
    players: Mapping[str, Player]
    seed: int
    env: CardsBatchEnv | None = None

    def batch_env(self, size: int) -> CardsBatchEnv:
        self.env = CardsBatchEnv(
            self.spec, self.seatings, self.players, size, self.seed, roles=self.spec.roles
        )
        return self.env


class _Round(NamedTuple):
    """Where a round began. In one, the run's own agent does an iteration and its rivals catch up."""

    steps: int
    spent: float


class CardTrainer(Trainer):
    def __init__(self, spec: CardsSpec, find_policy: Callable[[str], Policy]) -> None:
        self._spec = spec
        self._players = cast(Policy(spec, {}), find_policy)
        self._jobs: dict[str, _CardJob] = {}
        self._trainers: dict[str, Trainer] = {}
        # The run's own agent goes by the empty name.
        for number, name in enumerate(["", *spec.rivals]):
            agent = spec.rival_agent(name) if name else spec.agent
            seatings = (
                [_as_seen_by(name, each) for each in spec.seatings if name in each] if name else spec.seatings
            )
            self._jobs[name] = _CardJob(spec, seatings, self._players, spec.seed + (number << 60))
            self._trainers[name] = new_trainer(agent, self._jobs[name])
        self._own = self._trainers[""]
        seated = {name for seating in spec.seatings for name in seating}
        if spec.rivals:
            seated.add("self")
        # The seats that learners' networks fill, by their trainers' names.
        self._seats = {
            name: player
            for name in self._trainers
            if (name or "self") in seated and isinstance(player := self._players[name or "self"], Network)
        }
        # Until it ends the budget stands still, or a pause could end a run with its rivals behind.
        self._round: _Round | None = None

    @property
    def steps(self) -> int:
        return self._round.steps if self._round else self._own.steps

    @property
    def spent(self) -> float:
        if self._round:
            return self._round.spent
        env = self._jobs[""].env
        return float(env.tables["games"].sum() / self._spec.games) if env and self._spec.games else 0.0

    def train(self, until: int) -> None:
        for trainer in self._trainers.values():
            trainer.clock = self.clock
            trainer.deadline = self.deadline
            trainer.train(0)
        while self.steps < until and self.spent < 1:
            if self._round is None:
                self._round = _Round(self.steps, self.spent)
                for name, seat in self._seats.items():
                    seat.arrays = self._trainers[name].policy()
            if self._play_round():
                self._round = None
            if time.monotonic() >= self.deadline:
                return

    def _play_round(self) -> bool:
        """Whether it reached the round's end."""
        until = self.steps + 1
        for trainer in self._trainers.values():
            trainer.train(until)
            if trainer.steps < until:
                return False
            until = self._own.steps
        return True

    def _gather(self, part: Callable[[Trainer], Arrays]) -> Arrays:
        trainers = self._trainers.items()
        return {
            f"{name}/{key}".lstrip("/"): value for name, each in trainers for key, value in part(each).items()
        }

    def policy(self) -> Arrays:
        return self._gather(lambda trainer: trainer.policy())

    def load_policy(self, policy: Arrays) -> None:
        for name, trainer in self._trainers.items():
            if part := own_part(policy, name):
                trainer.load_policy(part)

    def checkpoint(self) -> Arrays:
        arrays = self._gather(lambda trainer: trainer.checkpoint())
        if self._round:
            arrays["round/steps"] = np.array(self._round.steps)
            arrays["round/spent"] = np.array(self._round.spent)
            # The seats play on with the networks that the round began with.
            for name, seat in self._seats.items():
                arrays |= {f"seat.{name}/{key}": array for key, array in seat.arrays.items()}
        return arrays

    def restore(self, checkpoint: Arrays) -> None:
        for name, trainer in self._trainers.items():
            trainer.restore(own_part(checkpoint, name))
        self._round = None
        if began := own_part(checkpoint, "round"):
            self._round = _Round(int(began["steps"]), float(began["spent"]))
            for name, seat in self._seats.items():
                seat.arrays = own_part(checkpoint, f"seat.{name}")

    def summary(self) -> Training:
        self._own.clock = self.clock
        return self._own.summary()

    def history(self) -> Array:
        return self._own.history()
