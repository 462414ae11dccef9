"""`redline/LineFollow-v0`: one car in either simulator, or many in the fast one."""

from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from redline.driving.batch_env import DrivingBatchEnv
from redline.driving.sensors.render import render
from redline.driving.simulator import Simulator
from redline.driving.spec import DEFAULT_PERIOD_S, DrivingSpec
from redline.driving.state import Ending
from redline.driving.tracks.track import Track
from redline.errors import FieldError, UserError
from redline.formats.arrays import Array
from redline.spec.reward_files import RewardFile

_METADATA = {"render_modes": ["rgb_array"], "render_fps": round(1 / DEFAULT_PERIOD_S)}
_STEP_AFTER_END = (
    "You are calling 'step()' even though this environment has already returned terminated or truncated = "
    "True. Call 'reset()' first; until then the car stays where it is."
)
_ENDINGS = [ending.name.lower() for ending in Ending]


def _spaces(spec: DrivingSpec) -> tuple[spaces.Space[Any], spaces.Space[Any]]:
    shape = spec.observation_shape
    frames = spec.perception.observation_dtype is np.uint8
    observations = spaces.Box(0, 255, shape, np.uint8) if frames else spaces.Box(-1, 1, shape)
    return observations, spaces.Discrete(spec.n_outputs) if spec.commands else spaces.Box(
        -1, 1, (spec.n_outputs,)
    )


def _rendered(cars: DrivingBatchEnv, index: int) -> Array:
    state = cars.states[index]
    return render(cars.shared.world.cells, state["car"], state["episode"]["cell"], cars.spec.camera)


def _checked(actions: Any, cars: DrivingBatchEnv) -> Array:
    """Compiled code trusts its input. Continuous actions beyond ±1 are clipped there."""
    given = np.asarray(actions)
    count, width = cars.masks.shape
    if cars.continuous:
        if given.shape == (count, width) and np.isfinite(given).all():
            return given
        names = " and ".join(control.name for control in cars.spec.vehicle.controls)
        raise UserError(f"an action should be {width} finite numbers, for {names}")
    if given.shape == (count,) and given.dtype.kind in "iu" and 0 <= given.min() <= given.max() < width:
        return given
    raise UserError(f"an action should be a whole number from 0 to {width - 1}")


def _checked_mode(render_mode: str | None) -> str | None:
    if render_mode not in (None, "rgb_array"):
        raise FieldError("render_mode", f"should be 'rgb_array' or None, not {render_mode!r}")
    return render_mode


def _refuse_options(options: Any, *known: str) -> None:
    for key in options or {}:
        if key not in known:
            raise FieldError(f"options.{key}", f"unknown option; `reset` takes {' '.join(known) or 'none'}")


class LineFollowEnv(gymnasium.Env[Any, Any]):
    """One car that follows a line between walls. Make it with `gymnasium.make("redline/LineFollow-v0")`.

    Action space: `Discrete(n)` for listed `actions`. For `continuous`, `Box(-1, 1, (controls,))`, which
    spans each control's range: for the built-in cars, speed (m/s) and then turn rate (rad/s, left positive).

    Observation space: `Box(-1, 1, (history * features,))` of float32, newest first; or with pixels,
    `Box(0, 255, (height, width, 3 * history))` of RGB bytes. `docs/drivers.md` lists each sensor's features.

    Rewards: the weighted terms of `reward`, or `reward.crash` for a step that fails.

    Starting state: at rest anywhere on the track, facing either way, as `episode` says.

    Episode end: terminated at a wall, a lost line or a stall, and truncated after `episode.max_steps`.

    Info: `travelled_m` along the line in this episode, and its `ending`.
    """

    metadata = _METADATA

    def __init__(
        self,
        spec: DrivingSpec,
        tracks: Sequence[Track],
        render_mode: str | None = None,
        simulator: Simulator | None = None,
        on_close: Callable[[], None] = lambda: None,
        reward: RewardFile | None = None,
    ) -> None:
        self.observation_space, self.action_space = _spaces(spec)
        self.render_mode = _checked_mode(render_mode)
        self._on_close = on_close
        self.cars = DrivingBatchEnv(spec, tracks, 1, simulator, reward)
        self.metadata = self.metadata | {"render_fps": round(1 / spec.period_s)}
        self._commands = spec.commands

    @property
    def _episode(self) -> Any:
        # Not kept, since in a copy of the env it would no longer be a view of the batch.
        return self.cars.states["episode"][0]

    def _info(self, episode: Any) -> dict[str, Any]:
        return {"travelled_m": round(float(episode["travelled"]), 6), "ending": _ENDINGS[episode["ending"]]}

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Array, dict[str, Any]]:
        _refuse_options(options)
        super().reset(seed=seed)
        self.cars.reset(int(self.np_random.integers(2**32)))
        return self.cars.observations[0].copy(), self._info(self._episode)

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        cars, episode = self.cars, self._episode
        if episode["ending"] == Ending.RUNNING.value:
            if type(action) in (int, np.int64) and 0 <= action < len(self._commands):
                cars.states["command"][0] = self._commands[action]
            else:
                cars.command(_checked([action], cars))
            cars.advance()
            reward = float(episode["reward"])
        else:
            gymnasium.logger.warn(_STEP_AFTER_END)
            reward = 0.0
        ending = int(episode["ending"])
        return (
            cars.observations[0].copy(),
            reward,
            ending >= Ending.WALL,
            ending == Ending.TIME_LIMIT,
            self._info(episode),
        )

    def render(self) -> Any:
        return _rendered(self.cars, 0) if self.render_mode else None

    def close(self) -> None:
        self._on_close()


class LineFollowVectorEnv(VectorEnv[Any, Any, Any]):
    """`num_envs` of `LineFollowEnv`, stepped in one compiled call. Each resets on the step after its end."""

    metadata = _METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        spec: DrivingSpec,
        tracks: Sequence[Track],
        num_envs: int,
        render_mode: str | None = None,
        reward: RewardFile | None = None,
    ) -> None:
        self.single_observation_space, self.single_action_space = _spaces(spec)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.metadata = self.metadata | {"render_fps": round(1 / spec.period_s)}
        self.num_envs = num_envs
        self.render_mode = _checked_mode(render_mode)
        self.cars = DrivingBatchEnv(spec, tracks, num_envs, reward=reward)
        self.cars.reset()

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Array, dict[str, Any]]:
        _refuse_options(options, "reset_mask")
        super().reset(seed=seed)
        mask = (options or {}).get("reset_mask", True)
        self.cars.reset(int(self.np_random.integers(2**32)), mask)
        return self.cars.observations.copy(), {}

    def step(self, actions: Any) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        self.cars.command(_checked(actions, self.cars))
        self.cars.advance()
        return self.cars.observations.copy(), *self.cars.outcome(), {}

    def render(self) -> Any:
        return (
            tuple(_rendered(self.cars, index) for index in range(self.num_envs)) if self.render_mode else None
        )
