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
from redline.driving.spec import DrivingSpec
from redline.driving.state import Ending
from redline.driving.tracks.track import Track
from redline.driving.vehicles.base import STEP_S
from redline.errors import FieldError, UserError
from redline.formats.arrays import Array
from redline.spec.reward_files import RewardFile

_METADATA = {"render_modes": ["rgb_array"], "render_fps": round(1 / STEP_S)}
_STEP_AFTER_END = (
    "You are calling 'step()' even though this environment has already returned terminated or truncated = "
    "True. Call 'reset()' first; until then the car stays where it is."
)
_ENDINGS = [ending.name.lower() for ending in Ending]


def _spaces(spec: DrivingSpec) -> tuple[spaces.Space[Any], spaces.Space[Any]]:
    shape, pixels = spec.observation_shape, spec.perception.kind == "pixels"
    observations = spaces.Box(0, 255, shape, np.uint8) if pixels else spaces.Box(-1, 1, shape)
    return observations, spaces.Discrete(len(spec.commands)) if spec.commands else spaces.Box(-1, 1, (2,))


def _checked(actions: Any, fleet: DrivingBatchEnv) -> Array:
    """Compiled code trusts its input. Continuous actions beyond ±1 are clipped there."""
    given, (count, width) = np.asarray(actions), fleet.masks.shape
    if fleet.continuous:
        if given.shape == (count, 2) and np.isfinite(given).all():
            return given
        raise UserError("an action should be two finite numbers, for speed and turn")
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
        self.fleet = DrivingBatchEnv(spec, tracks, 1, simulator, reward)
        self._commands = spec.commands

    @property
    def _drive(self) -> Any:
        # Not kept, since in a copy of the env it would no longer be a view of the fleet.
        return self.fleet.drives[0]

    def _info(self) -> dict[str, Any]:
        drive = self._drive
        return {"travelled_m": round(float(drive["travelled"]), 6), "ending": _ENDINGS[drive["ending"]]}

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Array, dict[str, Any]]:
        _refuse_options(options)
        super().reset(seed=seed)
        self.fleet.reset(int(self.np_random.integers(2**32)))
        return self.fleet.observations[0].copy(), self._info()

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        fleet, drive = self.fleet, self._drive
        if drive["ending"] == Ending.RUNNING.value:
            if type(action) in (int, np.int64) and 0 <= action < len(self._commands):
                drive["command_v"], drive["command_w"] = self._commands[action]
            else:
                fleet.command(_checked([action], fleet))
            fleet.advance()
            reward = float(drive["reward"])
        else:
            gymnasium.logger.warn(_STEP_AFTER_END)
            reward = 0.0
        ending = int(drive["ending"])
        return (
            fleet.observations[0].copy(),
            reward,
            ending >= Ending.WALL,
            ending == Ending.TIME_LIMIT,
            self._info(),
        )

    def render(self) -> Any:
        return render(self.fleet.shared.world.cells, self._drive) if self.render_mode else None

    def close(self) -> None:
        self._on_close()


class LineFollowVectorEnv(VectorEnv[Any, Any, Any]):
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
        self.num_envs = num_envs
        self.render_mode = _checked_mode(render_mode)
        self.fleet = DrivingBatchEnv(spec, tracks, num_envs, reward=reward)
        self.fleet.reset()

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Array, dict[str, Any]]:
        _refuse_options(options, "reset_mask")
        super().reset(seed=seed)
        mask = (options or {}).get("reset_mask", True)
        self.fleet.reset(int(self.np_random.integers(2**32)), mask)
        return self.fleet.observations.copy(), {}

    def step(self, actions: Any) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        self.fleet.command(_checked(actions, self.fleet))
        self.fleet.advance()
        return self.fleet.observations.copy(), *self.fleet.outcome(), {}

    def render(self) -> Any:
        cells = self.fleet.shared.world.cells
        return tuple(render(cells, drive) for drive in self.fleet.drives) if self.render_mode else None
