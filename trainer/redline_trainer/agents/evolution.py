"""Evolution strategies on a network with one hidden layer (Salimans and others, 2017).

Each generation tries mirrored changes to the weights on the same starts, and moves toward those that ranked
best. With no gradients to take, the network runs inside the simulator's compiled loop.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from redline.driving.observation import new_observations, observe
from redline.driving.records import add_episodes
from redline.driving.referee import failed

from redline.driving.controllers.table import best_action, issue
from redline.driving.own_reward import with_own_reward
from redline.driving.setup import NEVER, build_world, new_simulation
from redline.driving.simulator import Actor, FastSimulator, Simulator, advance
from redline.driving.spec import DrivingSpec
from redline.driving.state import EPISODES, Ending, Simulation
from redline.driving.tracks.track import Track
from redline.driving.vehicles.base import scaled_command
from redline.formats.arrays import Arrays
from redline.kernels.jit import Array, Record, inlined, kernel, new_record
from redline.learning.trainer import Trainer
from redline.networks import ACTOR, new_network
from redline.results import Training
from redline.runtime.cores import cores
from redline.spec.agents import EvolutionAgent
from redline.spec.reward_files import RewardFile

_MOMENTUM, _SQUARES = 0.9, 0.99


class Candidate(NamedTuple):
    # Each layer's weights and then its biases, end to end.
    params: Array
    seen: Array
    hidden: Array
    outputs: Array
    commands: Array
    score: Record


@inlined
def _layer(params: Array, inputs: Array, outputs: Array) -> None:
    units = len(outputs)
    for unit in range(units):
        total = params[np.uint64(len(inputs) * units + unit)]
        for row in range(len(inputs)):
            total += inputs[row] * params[np.uint64(row * units + unit)]
        outputs[unit] = total


@inlined
def _respond(sim: Simulation, candidate: Candidate) -> bool:
    drive, score, hidden, outputs = sim.drive, candidate.score, candidate.hidden, candidate.outputs
    score.reward += drive.reward
    score.failures += failed(drive)
    observe(sim, candidate.seen)
    _layer(candidate.params, candidate.seen, hidden)
    for unit in range(len(hidden)):
        hidden[unit] = max(hidden[unit], 0.0)
    _layer(candidate.params[(len(candidate.seen) + 1) * len(hidden) :], hidden, outputs)
    if len(candidate.commands):
        issue(candidate.commands, best_action(outputs, drive), drive)
    else:
        scaled_command(sim.world.rules, drive, outputs[0], outputs[1])
    return True


@kernel
def _drive_fast(sim: Simulation, candidate: Candidate, until: int) -> None:
    while advance(sim, until) and _respond(sim, candidate):
        pass


def centred_ranks(scores: Array) -> Array:
    """From -0.5 for the worst to 0.5 for the best. Equal scores share a rank."""
    ordered = np.sort(scores)
    ranks = (np.searchsorted(ordered, scores, "left") + np.searchsorted(ordered, scores, "right") - 1) / 2
    return np.asarray(ranks / (len(scores) - 1) - 0.5)


class EvolutionTrainer(Trainer):
    def __init__(
        self, spec: DrivingSpec, tracks: Sequence[Track], simulator: Simulator, reward: RewardFile | None
    ) -> None:
        assert isinstance(spec.agent, EvolutionAgent)
        agent = self._agent = spec.agent
        self._spec, self._simulator = spec, simulator
        world = with_own_reward(build_world(spec, tracks), reward)
        world.rules.max_episodes = agent.episodes
        self._notes = new_simulation(world, spec.seed)
        threads = min(cores(), agent.population // 2) if isinstance(simulator, FastSimulator) else 1
        self._sims = [new_simulation(world, spec.seed) for _ in range(threads)]
        self._outputs = len(spec.commands) or 2
        rng = np.random.default_rng([spec.seed, 0])
        self._form = new_network(rng, ACTOR, spec.observation_shape, agent.hidden, self._outputs, 0.1)
        self._params, self._momentum, self._squares = np.zeros(
            (3, sum(part.size for part in self._form.values()))
        )
        self._generation = np.zeros((), np.int64)
        self.load_policy(self._form)

    @property
    def steps(self) -> int:
        return int(self._notes.drive.steps)

    def _try_out(self, sim: Simulation, population: Array, starts: int, until: int = NEVER) -> list[Record]:
        params, hidden, outputs = (
            np.zeros(n, np.float32) for n in (len(self._params), *self._agent.hidden, self._outputs)
        )
        seen, commands = (
            new_observations(self._spec, 1)[0],
            np.array(self._spec.commands, float).reshape(-1, 2),
        )
        scores = []
        for params[:] in population:
            drive, score = sim.drive, new_record(EPISODES)
            drive.random, drive.ending, drive.steps, drive.episodes = starts, Ending.TIME_LIMIT, 0, 0
            candidate = Candidate(params, seen, hidden, outputs, commands, score)
            self._simulator.run(sim, Actor(candidate, _respond, _drive_fast), until)
            scores.append((drive.episodes, drive.steps, score.reward, score.failures))
        return scores

    def train(self, until: int) -> None:
        # Compiling in this thread keeps it off the run's clock.
        self._try_out(self._sims[0], self._params[None], 0, until=0)
        with ThreadPoolExecutor(len(self._sims)) as pool:
            while self.steps < until:
                self._run_generation(pool)

    def _run_generation(self, pool: ThreadPoolExecutor) -> None:
        agent, rng = self._agent, np.random.default_rng([self._spec.seed, 1, int(self._generation)])
        decay = agent.decay(self._schedule_steps(agent))
        changes = rng.standard_normal((agent.population // 2, len(self._params)))
        changes = np.concatenate([changes, -changes])
        population = self._params + agent.spread * decay**0.5 * changes
        shares, starts = np.array_split(population, len(self._sims)), int(rng.integers(2**63))
        tried = pool.map(lambda sim, share: self._try_out(sim, share, starts), self._sims, shares)
        scores = np.array([score for share in tried for score in share], EPISODES)

        # Adam, climbing. Sums and not a matrix product, whose rounding would depend on the machine.
        slope = (centred_ranks(scores["reward"])[:, None] * changes).mean(axis=0)
        self._generation += 1
        self._momentum += (1 - _MOMENTUM) * (slope - self._momentum)
        self._squares += (1 - _SQUARES) * (slope * slope - self._squares)
        size = np.sqrt(self._squares / (1 - _SQUARES ** int(self._generation))) + 1e-9
        self._params += agent.learning_rate * decay * self._momentum / size

        notes, totals = self._notes, [scores[name].sum() for name in EPISODES.names or ()]
        add_episodes(notes.tally, notes.history, *totals)
        notes.drive.episodes += totals[0]
        notes.drive.steps += totals[1]

    def load_policy(self, policy: Arrays) -> None:
        self._params[:] = np.concatenate([policy[name].ravel() for name in self._form])

    def policy(self) -> Arrays:
        parts = np.split(
            self._params.astype(np.float32), np.cumsum([part.size for part in self._form.values()])
        )
        return {
            name: part.reshape(form.shape)
            for (name, form), part in zip(self._form.items(), parts, strict=False)
        }

    def _live_arrays(self) -> Arrays:
        notes = {
            "drive": self._notes.drive.base,
            "tally": self._notes.tally.base,
            "history": self._notes.history,
        }
        return notes | {
            "params": self._params,
            "momentum": self._momentum,
            "squares": self._squares,
            "generation": self._generation,
        }

    def summary(self) -> Training:
        return Training(episodes=self._notes.drive.episodes)

    def history(self) -> Array:
        return self._notes.history[: self._notes.tally.used]
