"""Many cars in one world, stepped together. Networks learn from it, and Gymnasium's environments wrap it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from redline.driving.setup import address_of, build_world, new_simulation, new_states
from redline.driving.simulator import FastSimulator, Simulator, explained
from redline.driving.spec import DrivingSpec
from redline.driving.state import Ending
from redline.driving.step import advance, observe
from redline.driving.tracks.track import Track
from redline.driving.vehicles.base import VehicleParams, scale_action
from redline.driving.world import NEVER, Simulation, World
from redline.errors import RewardError
from redline.formats.arrays import Array, Arrays
from redline.kernels.jit import kernel
from redline.kernels.records import array_of, copy_record
from redline.learning.batch_env import Transition
from redline.results import Training
from redline.spec.reward_files import RewardFile


@kernel
def _advance_all(shared: Simulation, states: Array, readings: Array, obs: Array, moving: Array) -> None:
    for index in range(len(states)):
        if moving[index]:
            sim = Simulation(
                shared.world,
                states[index],
                readings[index],
                shared.frame,
                obs[index],
                shared.tally,
                shared.history,
                shared.trace,
            )
            advance(sim, NEVER)
            observe(sim)


@kernel
def _scale_all(vehicle: VehicleParams, states: Array, actions: Array) -> None:
    for index in range(len(states)):
        scale_action(vehicle, actions[index], states[index])


class DrivingBatchEnv:
    """A `BatchEnv` of `size` cars that do not meet.

    `observations` has the shape (size, *spec.observation_shape). An action is an index into the listed
    commands or, if `continuous`, a number within ±1 for each control.
    """

    def __init__(
        self,
        spec: DrivingSpec,
        tracks: Sequence[Track],
        size: int,
        simulator: Simulator | None = None,
        reward: RewardFile | None = None,
    ) -> None:
        self.spec = spec
        self._simulator = simulator or FastSimulator()
        self._reward = reward
        self.shared = new_simulation(spec, build_world(spec, tracks, reward), spec.seed)
        self.states = new_states(spec, size, spec.seed)
        self.readings = np.zeros((size, len(self.shared.readings)))
        self.observations = np.zeros((size, *self.shared.obs.shape), self.shared.obs.dtype)
        self.continuous = not spec.commands
        self.masks = np.ones((size, spec.n_outputs), bool)
        self._moving = np.ones(size, bool)

    def __getstate__(self) -> dict[str, Any]:
        """The reward goes by its source, since its address means nothing in another process."""
        return vars(self) | {"shared": self._shared_with(None)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.shared = self._shared_with(self._reward)

    def _shared_with(self, reward: RewardFile | None) -> Simulation:
        params = copy_record(self.shared.world.reward)
        params.own_reward = address_of(reward)
        return self.shared._replace(world=self.shared.world._replace(reward=params))

    def car(self, index: int) -> Simulation:
        own = {"readings": self.readings[index], "obs": self.observations[index]}
        return self.shared._replace(state=self.states[index], **own)

    def reset(self, seed: int | None = None, which: Array | bool = True) -> None:
        chosen = np.broadcast_to(np.asarray(which, bool), len(self.states))
        if seed is not None:
            self.states[chosen] = new_states(self.spec, len(self.states), seed)[chosen]
        self.states["episode"]["ending"][chosen] = Ending.TIME_LIMIT
        self.advance(chosen)

    def command(self, actions: Array) -> None:
        world = self.shared.world
        if self.continuous:
            _scale_all(world.vehicle, self.states, np.ascontiguousarray(actions, np.float32))
        else:
            self.states["command"] = world.actions.take(actions, axis=0)

    def advance(self, moving: Array | bool = True) -> None:
        """A step for each car, or a new episode for one whose last has ended."""
        self._moving[:] = moving
        try:
            if isinstance(self._simulator, FastSimulator):
                _advance_all(self.shared, self.states, self.readings, self.observations, self._moving)
            else:
                for sim in map(self.car, np.flatnonzero(self._moving).tolist()):
                    self._simulator.advance(sim, NEVER)
                    observe(sim)
        except RewardError:
            raise explained(self.shared) from None

    def outcome(self) -> tuple[Array, Array, Array]:
        """Each car's reward, whether it failed, and whether it ran out of time."""
        episodes = self.states["episode"]
        endings = episodes["ending"]
        return episodes["reward"].copy(), endings >= Ending.WALL.value, endings == Ending.TIME_LIMIT.value

    def step(self, actions: Array) -> Transition:
        self.command(actions)
        self.advance()
        transition = Transition(*self.outcome(), self.observations.copy())
        if (ended := transition.terminated | transition.truncated).any():
            self.advance(ended)
        return transition

    def state(self) -> Arrays:
        parts = {"states": self.states, "readings": self.readings, "observations": self.observations}
        return parts | {"tally": array_of(self.shared.tally), "history": self.shared.history}

    def summary(self) -> Training:
        tally, size = self.shared.tally, len(self.states)
        return Training(
            episodes=self.states["episodes"].sum(),
            first_lap_step=tally.first_lap_step * size or None,
            first_lap_episode=tally.first_lap_episode * size or None,
        )

    def history(self) -> Array:
        return self.shared.history[: self.shared.tally.used]


class DrivingJob(NamedTuple):
    """What a driving agent learns from: a batch of cars, or single ones in the simulator's own loop."""

    spec: DrivingSpec
    tracks: Sequence[Track]
    simulator: Simulator
    reward: RewardFile | None = None

    @property
    def seed(self) -> int:
        return self.spec.seed

    def batch_env(self, size: int) -> DrivingBatchEnv:
        return DrivingBatchEnv(self.spec, self.tracks, size, self.simulator, self.reward)

    def world(self) -> World:
        return build_world(self.spec, self.tracks, self.reward)
