"""`dqn`, `ppo` and `es`: driving greedily with a network. This needs no JAX."""

from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from redline.driving.controllers.base import DRIVERS, Driver, Ratings, Sensed
from redline.driving.sensors.sectors import ROW_STATES
from redline.driving.simulator import Controller
from redline.driving.step import command_continuous, command_listed, observe, state_codes
from redline.driving.world import Simulation
from redline.formats.arrays import Array, Arrays
from redline.networks import ACTOR, forward, greedy_actions
from redline.spec.agents import DeepAgent, DqnAgent, NetworkAgent, PpoAgent, Rate
from redline.spec.base import Count, refuse
from redline.spec.limits import MAX_ROWS

_MAX_TRIAL_STEPS = 10_000
_COARSE_PX = 16


def _act(sim: Simulation, policy: Arrays) -> bool:
    observe(sim)
    continuous = not len(sim.world.actions)
    (action,) = greedy_actions(policy, sim.obs[None], True, continuous=continuous)
    (command_continuous if continuous else command_listed)(sim, action)
    return True


def _redness(frames: Array) -> Array:
    """The newest frames, coarsely."""
    count, height, width = frames.shape[:3]
    down, across = -(-height // _COARSE_PX), -(-width // _COARSE_PX)
    red = frames[:, : height - height % down, : width - width % across, 0] / np.float32(255)
    blocks = red.reshape(count, height // down, down, width // across, across)
    return np.asarray(blocks.mean(axis=(2, 4)).reshape(count, -1))


class NetworkDriver(NetworkAgent, Driver):
    observes: ClassVar[bool] = True

    def controller(self, sim: Simulation, policy: Arrays) -> Controller:
        return Controller(policy, _act)

    def rater(self, sim: Simulation, policy: Arrays) -> Callable[[Sensed], Ratings]:
        sensor = sim.world.sensor
        places = ROW_STATES ** (min(len(sim.readings), MAX_ROWS) - 1 - np.array([0, sensor.steering_reading]))

        def rate(sensed: Sensed) -> Ratings:
            obs = sensed.observations
            # A network's exact inputs never repeat, so memory goes by two sectors and its speed.
            coded = np.ascontiguousarray(sensed.readings[:, :MAX_ROWS])
            sectors = state_codes(sensor, coded)[:, None] // places % ROW_STATES
            speeds = sensed.speeds.astype(int).clip(0, 15) * sensor.speeds
            keys = sectors @ np.array([ROW_STATES, 1]) * 16 + speeds
            return Ratings(_redness(obs) if obs.ndim == 4 else obs, keys, forward(policy, ACTOR, obs))

        return rate


class _DeepDriver(DeepAgent, NetworkDriver):
    observes_frames: ClassVar[bool] = True
    pace_keys: ClassVar[tuple[str, ...]] = ("envs", "rollout", "batch", "epochs", "updates")

    def check(self, *, max_steps: int | None, trains_in_gazebo: bool) -> None:
        if trains_in_gazebo and self.envs > 1:
            raise refuse("agent.envs", "should be 1, since Gazebo has one car")


@DRIVERS.register("dqn")
class DqnDriver(DqnAgent, _DeepDriver):
    """Double DQN with replay."""

    has_values: ClassVar[bool] = True
    run_defaults: ClassVar[dict[str, Any]] = {
        "steps": 500_000,
        "agent": {"reward_scale": 0.1, "discount": 0.9},
    }
    gazebo_defaults: ClassVar[dict[str, Any]] = {"envs": 1, "rollout": 32, "updates": 16}

    @model_validator(mode="after")
    def _no_preset(self) -> Self:
        if self.preset:
            raise refuse("preset", "dqn has a preset for Chef's Hat alone")
        return self


@DRIVERS.register("ppo")
class PpoDriver(PpoAgent, _DeepDriver):
    """PPO, with separate networks for the actor and the critic."""

    takes_continuous: ClassVar[bool] = True
    run_defaults: ClassVar[dict[str, Any]] = {
        "steps": 2_000_000,
        "agent": {"reward_scale": 0.1, "discount": 0.9},
    }
    gazebo_defaults: ClassVar[dict[str, Any]] = {"envs": 1, "rollout": 512, "batch": 64, "epochs": 10}

    def unused_keys(self, *, readings: int, listed: bool, continues: bool) -> dict[str, str]:
        reason = "it is only the first deviation of continuous actions"
        return {"agent.spread": reason} if listed or continues else {}


@DRIVERS.register("es")
class EvolutionAgent(NetworkDriver):
    """Evolution strategies on a network with one hidden layer."""

    kind: Literal["es"] = "es"
    hidden: tuple[Annotated[Count, Field(ge=1, le=128)]] = (16,)
    population: Count = Field(default=64, ge=4, le=1024, multiple_of=2)
    episodes: Count = Field(default=4, ge=1, le=64, description="For each candidate.")
    spread: Rate = Field(default=0.05, description="The standard deviation of a change to a weight.")
    learning_rate: Rate = 0.03
    takes_continuous: ClassVar[bool] = True
    run_defaults: ClassVar[dict[str, Any]] = {"steps": 10_000_000}
    gazebo_defaults: ClassVar[dict[str, Any]] = {"population": 16, "episodes": 1}
    pace_keys: ClassVar[tuple[str, ...]] = ("population", "episodes")

    def check(self, *, max_steps: int | None, trains_in_gazebo: bool) -> None:
        if max_steps is None or max_steps > _MAX_TRIAL_STEPS:
            raise refuse(
                "episode.max_steps", f"es needs episodes that end, within {_MAX_TRIAL_STEPS:,} steps"
            )
