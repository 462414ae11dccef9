"""Many cars in one world, stepped together. Networks learn from it, and Gymnasium's environments wrap it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from redline.driving.observation import look, new_observations, observe, observe_frame
from redline.driving.own_reward import reward_failure, with_own_reward
from redline.driving.sensors.render import draw
from redline.driving.setup import NEVER, build_world, new_drives, new_simulation
from redline.driving.simulator import FastSimulator, Simulator, advance
from redline.driving.spec import DrivingSpec
from redline.driving.state import Ending, Simulation
from redline.driving.tracks.track import Track
from redline.driving.vehicles.base import scaled_command
from redline.errors import RewardError
from redline.formats.arrays import Arrays
from redline.kernels.jit import Array, Record, copy_record, kernel
from redline.learning.batch_env import Transition
from redline.results import Training
from redline.spec.reward_files import RewardFile


class Cars(NamedTuple):
    drives: Array
    readings: Array
    # Which of them move in this call.
    moving: Array


@kernel
def _advance_all(shared: Simulation, cars: Cars, seen: Array) -> None:
    for index in range(len(cars.drives)):
        if cars.moving[index]:
            drive, readings = cars.drives[index], cars.readings[index]
            sim = Simulation(
                shared.world, drive, readings, shared.tally, shared.history, shared.trace, shared.frame
            )
            advance(sim, NEVER)
            if seen.size:
                observe(sim, seen[index])


@kernel
def _advance_and_draw(shared: Simulation, cars: Cars, depths: Array, nothing: Array, seen: Array) -> None:
    _advance_all(shared, cars, nothing)
    rules = shared.world.rules
    for index in range(len(cars.drives)):
        if cars.moving[index] and rules.history == 1 and not rules.noise:
            draw(shared.world.cells, cars.drives[index], seen[index], depths)
        elif cars.moving[index]:
            draw(shared.world.cells, cars.drives[index], shared.frame, depths)
            observe_frame(rules, cars.drives[index], shared.frame, seen[index])


@kernel
def _command_all(rules: Record, drives: Array, actions: Array) -> None:
    for index in range(len(drives)):
        scaled_command(rules, drives[index], actions[index, 0], actions[index, 1])


class DrivingBatchEnv:
    """An `BatchEnv`."""

    def __init__(
        self,
        spec: DrivingSpec,
        tracks: Sequence[Track],
        size: int,
        simulator: Simulator | None = None,
        reward: RewardFile | None = None,
    ) -> None:
        self._simulator = simulator or FastSimulator()
        self._reward = reward
        self.shared = new_simulation(with_own_reward(build_world(spec, tracks), reward), spec.seed)
        self.cars = Cars(
            new_drives(size, spec.seed), np.zeros((size, len(self.shared.readings))), np.ones(size, bool)
        )
        self.drives = self.cars.drives
        self._scratch = np.empty(self.shared.frame.shape[1]), np.zeros((0, 0), np.float32)
        self._commands = np.array(spec.commands, float)
        self.continuous = not spec.commands
        self.observations = new_observations(spec, size)
        self.masks = np.ones((size, len(spec.commands) or 2), bool)

    def __getstate__(self) -> dict[str, Any]:
        """The reward goes by its source, since its address means nothing in another process."""
        return vars(self) | {"shared": self._shared_with(None)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.shared = self._shared_with(self._reward)

    def _shared_with(self, reward: RewardFile | None) -> Simulation:
        world = self.shared.world._replace(rules=copy_record(self.shared.world.rules))
        return self.shared._replace(world=with_own_reward(world, reward))

    def car(self, index: int) -> Simulation:
        return self.shared._replace(drive=self.drives[index], readings=self.cars.readings[index])

    def reset(self, seed: int | None = None, which: Array | bool = True) -> None:
        chosen = np.broadcast_to(np.asarray(which, bool), len(self.drives))
        if seed is not None:
            self.drives[chosen] = new_drives(len(self.drives), seed)[chosen]
        self.drives["ending"][chosen] = Ending.TIME_LIMIT
        self.advance(chosen)

    def command(self, actions: Array) -> None:
        if self.continuous:
            _command_all(self.shared.world.rules, self.drives, np.ascontiguousarray(actions, np.float32))
        else:
            self.drives["command_v"], self.drives["command_w"] = self._commands[actions].T

    def advance(self, moving: Array | bool = True) -> None:
        """A step for each car, or a new episode for one whose last has ended."""
        self.cars.moving[:] = moving
        try:
            self._advance()
        except RewardError:
            raise reward_failure(self.shared.world.rules) from None

    def _advance(self) -> None:
        frame = self.shared.frame
        if not isinstance(self._simulator, FastSimulator):
            for index in np.flatnonzero(self.cars.moving).tolist():
                self._simulator.advance(self.car(index), NEVER)
                look(self.car(index), self.observations[index])
        elif frame.size:
            _advance_and_draw(self.shared, self.cars, *self._scratch, self.observations)
        else:
            _advance_all(self.shared, self.cars, self.observations)

    def outcome(self) -> tuple[Array, Array, Array]:
        """Each car's reward, whether it failed, and whether it ran out of time."""
        endings = self.drives["ending"]
        return self.drives["reward"].copy(), endings >= Ending.WALL.value, endings == Ending.TIME_LIMIT.value

    def step(self, actions: Array) -> Transition:
        self.command(actions)
        self.advance()
        transition = Transition(*self.outcome(), self.observations.copy())
        if (ended := transition.terminated | transition.truncated).any():
            self.advance(ended)
        return transition

    def state(self) -> Arrays:
        parts = {"drives": self.drives, "readings": self.cars.readings, "observations": self.observations}
        return parts | {"tally": self.shared.tally.base, "history": self.shared.history}

    def summary(self) -> Training:
        tally, size = self.shared.tally, len(self.drives)
        return Training(
            episodes=self.drives["episodes"].sum(),
            first_lap_step=tally.first_lap_step * size or None,
            first_lap_episode=tally.first_lap_episode * size or None,
        )

    def history(self) -> Array:
        return self.shared.history[: self.shared.tally.used]
