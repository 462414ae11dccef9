"""An agent in one file: a linear policy that keeps each random change which scores better."""

from typing import ClassVar, Literal

import numpy as np

from redline.driving.controllers.base import DRIVERS, Driver
from redline.driving.simulator import Controller
from redline.driving.step import command_continuous, observe
from redline.learning.trainer import Trainer, new_trainer

CARS, TRIAL_STEPS = 16, 100


@DRIVERS.register("hill_climb")
class HillClimb(Driver):
    kind: Literal["hill_climb"] = "hill_climb"
    spread: float = 0.5
    takes_listed: ClassVar = False
    takes_continuous: ClassVar = True
    observes: ClassVar = True
    run_defaults: ClassVar = {"steps": 100_000, "episode": {"max_steps": TRIAL_STEPS}}

    def controller(self, sim, policy):
        def act(sim, weights):
            observe(sim)
            command_continuous(sim, sim.obs @ weights)
            return True

        return Controller(policy["weights"], act)


class Climber(Trainer):
    def __init__(self, agent, job):
        self.spread = agent.spread
        self.seed = job.seed
        self.env = job.batch_env(CARS)
        self.weights = np.zeros((self.env.observations.shape[1], self.env.masks.shape[1]))
        self.best = np.array(-np.inf)
        self.trials = np.array(0)

    @property
    def steps(self):
        return int(self.trials) * CARS * TRIAL_STEPS

    def train(self, until):
        while self.steps < until:
            weights = np.random.default_rng([self.seed, int(self.trials)]).normal(self.weights, self.spread)
            self.env.reset(self.seed)
            score = sum(
                self.env.step(self.env.observations @ weights).rewards.sum() for _ in range(TRIAL_STEPS)
            )
            if score > self.best:
                self.load_policy({"weights": weights})
                self.best[...] = score
            self.trials += 1

    def policy(self):
        return {"weights": self.weights.copy()}

    def load_policy(self, policy):
        self.weights[:] = policy["weights"]

    def summary(self):
        return self.env.summary()

    def history(self):
        return self.env.history()

    def _live_arrays(self):
        return self.env.state() | {"weights": self.weights, "best": self.best, "trials": self.trials}


new_trainer.register(HillClimb, Climber)
