"""Evolution strategies on a network with one hidden layer (Salimans and others, 2017).

Each generation tries mirrored changes to the weights on the same starts, and moves toward those that ranked
best. With no gradients to take, the network runs inside the simulator's compiled loop.
"""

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
from redline.driving.world import NEVER, Simulation
from redline.formats.arrays import Array, Arrays
from redline.kernels.jit import inlined, kernel
from redline.kernels.records import array_of
from redline.learning.adam import Adam
from redline.learning.history import HISTORY_ENTRIES, EpisodeTotals, Tally, add_episodes
from redline.learning.trainer import Trainer, new_trainer
from redline.networks import ACTOR, new_network
from redline.results import Training
from redline.runtime.cores import cores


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

    @property
    def steps(self) -> int:
        return int(self.history()["steps"].sum())

    def train(self, until: int) -> None:
        # Compiling and importing in this thread keeps them off the run's clock.
        self._evaluate(self._sims[0], self._params[None], starts=0, until=0)
        centred_ranks(np.zeros(2))
        with ThreadPoolExecutor(len(self._sims)) as pool:
            while self.steps < until:
                self._run_generation(pool)

    def _run_generation(self, pool: ThreadPoolExecutor) -> None:
        agent = self._agent
        rng = np.random.default_rng([self._job.seed, 1, int(self._adam.count)])
        decay = agent.decay(self._schedule_steps(agent))
        noise = rng.standard_normal((agent.population // 2, len(self._params)))
        noise = np.concatenate([noise, -noise])
        population = self._params + agent.spread * decay**0.5 * noise

        evaluate = partial(self._evaluate, starts=int(rng.integers(2**63)))
        shares = np.array_split(population, len(self._sims))
        scores = np.concatenate(list(pool.map(evaluate, self._sims, shares)))

        # Sums and not a matrix product, whose rounding would depend on the machine.
        grad = (centred_ranks(scores["reward"])[:, None] * noise).mean(axis=0)
        self._params += self._adam.update(grad, agent.learning_rate * decay)
        totals = (scores[name].sum() for name in ("episodes", "steps", "reward", "failures"))
        add_episodes(self._tally, self._history, *totals)

    def _evaluate(self, sim: Simulation, population: Array, starts: int, until: int = NEVER) -> Array:
        """`EpisodeTotals` for each row of parameters. All meet the starts that the seed `starts` gives."""
        hidden = np.zeros(self._agent.hidden, np.float32)
        outputs = np.zeros(self._job.spec.n_outputs, np.float32)
        scores = EpisodeTotals.zeros(len(population))
        state = sim.state
        episode = state.episode
        for params, score in zip(population.astype(np.float32), scores, strict=True):
            state.random = starts
            state.steps = state.episodes = 0
            episode.ending = Ending.TIME_LIMIT
            candidate = Candidate(params, hidden, outputs, score)
            self._job.simulator.run(sim, Controller(candidate, _act, _drive_fast), until)
            score.episodes = state.episodes
            score.steps = state.steps
        return scores

    def load_policy(self, policy: Arrays) -> None:
        self._params[:] = np.concatenate([policy[name].ravel() for name in self._first_network])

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
        }

    def summary(self) -> Training:
        return Training(episodes=self.history()["episodes"].sum())

    def history(self) -> Array:
        return self._history[: self._tally.used]


new_trainer.register(EvolutionAgent, EvolutionTrainer)
