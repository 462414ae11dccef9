"""Training at Chef's Hat. A rival seat learns at tables of its own, against the others' latest networks."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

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


class CardTrainer(Trainer):
    def __init__(self, spec: CardsSpec, find_policy: Callable[[str], Policy]) -> None:
        self._spec = spec
        self._players = cast(Policy(spec, {}), find_policy)
        self._jobs: dict[str, _CardJob] = {}
        self._trainers: dict[str, Trainer] = {}
        # The run's own agent goes by the empty name.
        for number, name in enumerate(["", *spec.rivals]):
            own = (
                CardsSpec.checked(agent={"kind": name}, games=spec.games, steps=spec.steps) if name else spec
            )
            seatings = (
                [_as_seen_by(name, each) for each in spec.seatings if name in each] if name else spec.seatings
            )
            self._jobs[name] = _CardJob(spec, seatings, self._players, spec.seed + (number << 60))
            self._trainers[name] = new_trainer(own.agent, self._jobs[name])
        self._own = self._trainers[""]
        self._seated = {name for seating in spec.seatings for name in seating} | (
            {"self"} if spec.rivals else set()
        )

    def _share_networks(self) -> None:
        for name, trainer in self._trainers.items():
            player = self._players[name or "self"]
            if isinstance(player, Network) and (name or "self") in self._seated:
                player.arrays = trainer.policy()

    @property
    def steps(self) -> int:
        return self._own.steps

    @property
    def spent(self) -> float:
        env = self._jobs[""].env
        return float(env.tables["games"].sum() / self._spec.games) if env and self._spec.games else 0.0

    def train(self, until: int) -> None:
        for trainer in self._trainers.values():
            trainer.clock = self.clock
            trainer.train(0)
        while self.steps < until and self.spent < 1:
            self._share_networks()
            self._own.train(self.steps + 1)
            for trainer in self._trainers.values():
                trainer.train(self.steps)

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
        return self._gather(lambda trainer: trainer.checkpoint())

    def restore(self, checkpoint: Arrays) -> None:
        for name, trainer in self._trainers.items():
            trainer.restore(own_part(checkpoint, name))

    def summary(self) -> Training:
        self._own.clock = self.clock
        return self._own.summary()

    def history(self) -> Array:
        return self._own.history()
