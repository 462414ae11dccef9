"""Evolution strategies on a network with one hidden layer (Salimans and others, 2017).

Each generation tries mirrored changes to the weights on the same starts, and moves toward those that ranked
best. With no gradients to take, the network runs inside the simulator's compiled loop.
"""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np

from redline.driving.batch_env import DrivingJob
from redline.driving.controllers.network import EvolutionAgent
from redline.driving.controllers.table import best_action
from redline.driving.setup import new_simulation
from redline.driving.simulator import Controller, FastSimulator
from redline.driving.state import Ending, failed
from redline.driving.step import advance, command_continuous, command_listed, observe
from redline.driving.world import Simulation
from redline.formats.arrays import Array, Arrays
from redline.kernels.jit import inlined, kernel
from redline.kernels.records import array_of
from redline.learning.adam import Adam
from redline.learning.history import HISTORY_ENTRIES, EpisodeTotals, Tally, add_episodes
from redline.learning.trainer import Trainer, new_trainer
from redline.networks import ACTOR, new_network
from redline.results import Training
from redline.runtime.cores import cores

# Steps times weights, between two looks at the clock.
_CHUNK_WORK = 50_000_000
_MAX_CHUNK_STEPS = 32_768


class Generation(NamedTuple):
    noise: Array
    # A row of parameters for each candidate.
    population: Array
    # The seed of the starts that all of them meet.
    starts: int


class Candidate(NamedTuple):
    # Each layer's weights and then its biases, end to end.
    params: Array
    hidden: Array
    outputs: Array
    score: EpisodeTotals


@inlined
def _linear(params: Array, inputs: Array, outputs: Array) -> None:
    units = len(outputs)
    for unit in range(units):
        total = params[np.uint64(len(inputs) * units + unit)]
        for row in range(len(inputs)):
            total += inputs[row] * params[np.uint64(row * units + unit)]
        outputs[unit] = total


@inlined
def _act(sim: Simulation, candidate: Candidate) -> bool:
    params, hidden, outputs, score = candidate
    score.reward += sim.state.episode.reward
    score.failures += failed(sim.state.episode)
    observe(sim)
    _linear(params, sim.obs, hidden)
    for unit in range(len(hidden)):
        hidden[unit] = max(hidden[unit], 0.0)
    _linear(params[(len(sim.obs) + 1) * len(hidden) :], hidden, outputs)
    if len(sim.world.actions):
        command_listed(sim, best_action(outputs, sim.state))
    else:
        command_continuous(sim, outputs)
    return True


@kernel
def _drive_fast(sim: Simulation, candidate: Candidate, until: int) -> None:
    while advance(sim, until) and _act(sim, candidate):
        pass


def _car_arrays(sim: Simulation) -> Arrays:
    """What a candidate's drive carries from step to step."""
    return {"state": array_of(sim.state), "readings": sim.readings, "obs": sim.obs}


def centred_ranks(scores: Array) -> Array:
    """From -0.5 for the worst to 0.5 for the best. Equal scores share a rank."""
    # SciPy's statistics are slow to import, and every other agent can do without them.
    from scipy.stats import rankdata

    return np.asarray((rankdata(scores) - 1) / (len(scores) - 1) - 0.5)


class EvolutionTrainer(Trainer):
    def __init__(self, agent: EvolutionAgent, job: DrivingJob) -> None:
        self._agent = agent
        self._job = job
        world = job.world()
        world.episode.max_episodes = agent.episodes
        threads = min(cores(), agent.population // 2) if isinstance(job.simulator, FastSimulator) else 1
        self._sims = [new_simulation(job.spec, world, job.seed) for _ in range(threads)]
        rng = np.random.default_rng([job.seed, 0])
        self._first_network = new_network(
            rng, ACTOR, job.spec.observation_shape, agent.hidden, job.spec.n_outputs, 0.1
        )
        self._params = np.zeros(sum(part.size for part in self._first_network.values()))
        self.load_policy(self._first_network)
        self._adam = Adam(self._params)
        self._tally = Tally.blank(per_entry=1)
        self._history = EpisodeTotals.zeros(HISTORY_ENTRIES)
        self._chunk_steps = min(_MAX_CHUNK_STEPS, max(1, _CHUNK_WORK // len(self._params)))
        # The generation under way. It is all by candidate, so any number of threads can carry on.
        self._generation: Generation | None = None
        self._decay = np.zeros(())
        self._scores = EpisodeTotals.zeros(agent.population)
        self._begun = np.zeros(agent.population, bool)
        self._paused_cars = {
            name: np.zeros((agent.population, *part.shape), part.dtype)
            for name, part in _car_arrays(self._sims[0]).items()
        }

    @property
    def steps(self) -> int:
        return int(self.history()["steps"].sum())

    @property
    def spent(self) -> float:
        """`steps` counts whole generations, so this shows how one is going. It never ends a run."""
        under_way = int(self._scores["steps"].sum())
        return min((self.steps + under_way) / max(self._job.spec.steps, 1), 0.999) if under_way else 0.0

    def train(self, until: int) -> None:
        # Compiling and importing in this thread keeps them off the run's clock.
        idle = self._controller(self._params.astype(np.float32), self._scores[0])
        self._job.simulator.run(self._sims[0], idle, 0)
        centred_ranks(np.zeros(2))
        with ThreadPoolExecutor(len(self._sims)) as pool:
            while self.steps < until:
                self._run_generation(pool)
                if time.monotonic() >= self.deadline:
                    return

    def _new_generation(self) -> Generation:
        agent = self._agent
        # The clock moves on during a generation, and must not change one that has begun.
        if not self._begun.any():
            self._decay[...] = agent.decay(self._schedule_steps(agent))
        rng = np.random.default_rng([self._job.seed, 1, int(self._adam.count)])
        noise = rng.standard_normal((agent.population // 2, len(self._params)))
        noise = np.concatenate([noise, -noise])
        population = self._params + agent.spread * float(self._decay) ** 0.5 * noise
        return Generation(noise, population.astype(np.float32), int(rng.integers(2**63)))

    def _unfinished(self) -> Array:
        return np.flatnonzero(self._scores["episodes"] < self._agent.episodes)

    def _run_generation(self, pool: ThreadPoolExecutor) -> None:
        """Or as much of it as the deadline allows."""
        generation = self._generation = self._generation or self._new_generation()
        shares = np.array_split(self._unfinished(), len(self._sims))
        list(pool.map(partial(self._evaluate, generation), self._sims, shares))
        if len(self._unfinished()):
            return

        # Sums and not a matrix product, whose rounding would depend on the machine.
        grad = (centred_ranks(self._scores["reward"])[:, None] * generation.noise).mean(axis=0)
        self._params += self._adam.update(grad, self._agent.learning_rate * float(self._decay))
        totals = (self._scores[name].sum() for name in ("episodes", "steps", "reward", "failures"))
        add_episodes(self._tally, self._history, *totals)
        self._drop_generation()

    def _drop_generation(self) -> None:
        self._generation = None
        self._scores[:] = 0
        self._begun[:] = False

    def _controller(self, params: Array, score: EpisodeTotals) -> Controller:
        hidden = np.zeros(self._agent.hidden, np.float32)
        outputs = np.zeros(self._job.spec.n_outputs, np.float32)
        return Controller(Candidate(params, hidden, outputs, score), _act, _drive_fast)

    def _evaluate(self, generation: Generation, sim: Simulation, candidates: Array) -> None:
        """Scores these candidates in turn, until the deadline."""
        car = _car_arrays(sim)
        # Columns, because Python reads and writes them faster than a record's attributes.
        steps, episodes, random = (car["state"][name] for name in ("steps", "episodes", "random"))
        ending = car["state"]["episode"]["ending"]
        params = np.empty_like(generation.population[0])
        score = EpisodeTotals.zeros(1)
        controller = self._controller(params, score[0])
        for index in candidates.tolist():
            params[:] = generation.population[index]
            score[0] = self._scores[index]
            if self._begun[index]:
                for name, part in car.items():
                    part[...] = self._paused_cars[name][index]
                    self._paused_cars[name][index] = 0
            else:
                random[0] = generation.starts
                steps[0] = episodes[0] = 0
                ending[0] = Ending.TIME_LIMIT.value
                self._begun[index] = True
            late = False
            while not late and episodes[0] < self._agent.episodes:
                self._job.simulator.run(sim, controller, int(steps[0]) + self._chunk_steps, self.deadline)
                late = time.monotonic() >= self.deadline
            score["episodes"] = episodes
            score["steps"] = steps
            self._scores[index] = score[0]
            if late:
                if episodes[0] < self._agent.episodes:
                    for name, part in car.items():
                        self._paused_cars[name][index] = part
                return

    def load_policy(self, policy: Arrays) -> None:
        self._params[:] = np.concatenate([policy[name].ravel() for name in self._first_network])

    def restore(self, checkpoint: Arrays) -> None:
        self._drop_generation()
        super().restore(checkpoint)

    def policy(self) -> Arrays:
        shapes = {name: part.shape for name, part in self._first_network.items()}
        ends = np.cumsum([part.size for part in self._first_network.values()])
        parts = np.split(self._params.astype(np.float32), ends[:-1])
        return {name: part.reshape(shapes[name]) for name, part in zip(shapes, parts, strict=True)}

    def _live_arrays(self) -> Arrays:
        return {
            "params": self._params,
            "adam.mu": self._adam.mu,
            "adam.nu": self._adam.nu,
            "adam.count": self._adam.count,
            "tally": array_of(self._tally),
            "history": self._history,
            "generation.decay": self._decay,
            "generation.scores": self._scores,
            "generation.begun": self._begun,
        } | {f"generation.{name}": part for name, part in self._paused_cars.items()}

    def summary(self) -> Training:
        return Training(episodes=self.history()["episodes"].sum())

    def history(self) -> Array:
        return self._history[: self._tally.used]


new_trainer.register(EvolutionAgent, EvolutionTrainer)
