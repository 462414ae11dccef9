"""Training a Q-table: set-up, growth and checkpoints around the compiled learner."""

from collections.abc import Sequence

import numpy as np

from redline.driving.controllers.table import advice_slot, empty_policy, find_slot, load_table, table_policy
from redline.driving.own_reward import with_own_reward
from redline.driving.setup import build_world, new_simulation
from redline.driving.simulator import Actor, Simulator
from redline.driving.spec import DrivingSpec
from redline.driving.tracks.track import Track
from redline.formats.arrays import Arrays
from redline.kernels.jit import Array, new_record
from redline.kernels.rng import random_state
from redline.learning.trainer import Trainer
from redline.results import Training
from redline.spec.agents import TableAgent
from redline.spec.limits import MAX_TABLE_VALUES
from redline.spec.reward_files import RewardFile
from redline_trainer.agents.tabular import MIND, SETTINGS, Learner, respond, train_fast

_EXPLORATION_STREAM = 1


class TableTrainer(Trainer):
    def __init__(
        self, spec: DrivingSpec, tracks: Sequence[Track], simulator: Simulator, reward: RewardFile | None
    ) -> None:
        agent = spec.agent
        assert isinstance(agent, TableAgent)
        self._spec = spec
        self._simulator = simulator
        self._sim = new_simulation(with_own_reward(build_world(spec, tracks), reward), spec.seed)
        settings = new_record(
            SETTINGS,
            **agent.model_dump(include=set(SETTINGS.names or ()) - {"learning_rate_visits"}),
            learning_rate_visits=agent.learning_rate_visits or np.inf,
            on_policy=agent.kind == "sarsa",
            value_noise=agent.exploration == "value_noise",
        )
        mind = new_record(MIND, epsilon=agent.epsilon, random=random_state(spec.seed, _EXPLORATION_STREAM))
        table = load_table(spec, empty_policy(len(spec.commands)))
        self._learner = Learner(table, settings, mind)

    @property
    def steps(self) -> int:
        return int(self._sim.drive.steps)

    def train(self, until: int) -> None:
        while True:
            self._simulator.run(self._sim, Actor(self._learner, respond, train_fast), until)
            if self._learner.mind.states * len(self._spec.commands) > MAX_TABLE_VALUES:
                raise MemoryError(
                    f"the Q-table has outgrown {MAX_TABLE_VALUES:,} values; use fewer rows, or less noise"
                )
            if 2 * self._learner.mind.states >= len(self._learner.table.codes):
                self.load_policy(self.policy())
            if self.steps >= until:
                return

    def load_policy(self, policy: Arrays) -> None:
        table, mind = load_table(self._spec, policy), self._learner.mind
        mind.states = len(policy["states"])
        mind.slot = find_slot(table.codes, mind.code)
        mind.adviser = advice_slot(table, self._sim.readings)
        self._learner = self._learner._replace(table=table)

    def policy(self) -> Arrays:
        return table_policy(self._learner.table)

    def _live_arrays(self) -> Arrays:
        sim, learner = self._sim, self._learner
        records = {"drive": sim.drive, "tally": sim.tally, "mind": learner.mind}
        return {"history": sim.history, "readings": sim.readings} | {
            name: record.base for name, record in records.items()
        }

    def checkpoint(self) -> Arrays:
        return self.policy() | super().checkpoint()

    def restore(self, checkpoint: Arrays) -> None:
        super().restore(checkpoint)
        self.load_policy(checkpoint)

    def summary(self) -> Training:
        tally = self._sim.tally
        return Training(
            episodes=self.history()["episodes"].sum(),
            first_lap_step=tally.first_lap_step or None,
            first_lap_episode=tally.first_lap_episode or None,
            final_epsilon=self._learner.mind.epsilon,
            table_states=self._learner.mind.states,
            table_size=int(np.count_nonzero(self.policy()["visits"])),
        )

    def history(self) -> Array:
        return self._sim.history[: self._sim.tally.used]
