"""Making Gymnasium environments from an experiment's keys, with the tracks that the command would find."""

from pathlib import Path
from typing import Any, TypeVar

from redline.envs import LineFollowEnv, LineFollowVectorEnv
from redline.errors import FieldError
from redline.reward_files import pin_reward
from redline.spec.base import overlay, validate
from redline.spec.driving import DrivingSpec
from redline.tracks.track import Track
from redline_cli.common import find_track
from redline_trainer.own_reward import with_own_reward
from redline_trainer.simulators import Simulators

Env = TypeVar("Env", LineFollowEnv, LineFollowVectorEnv)
# The agent decides only the defaults, and PPO accepts every sensor and kind of action.
_DEFAULTS = {
    "agent": {"kind": "ppo", "envs": 1, "rollout": 2, "batch": 2},
    "episode": {"wall_margin_m": 0, "extra_noise": 0},
}


def _setting(keys: dict[str, Any]) -> tuple[DrivingSpec, list[Track]]:
    spec = pin_reward(validate(DrivingSpec, overlay(_DEFAULTS, keys)), Path.cwd())
    return spec, [find_track(name) for name in spec.training_tracks]


def _rewarded(env: Env, spec: DrivingSpec) -> Env:
    with_own_reward(env.fleet.shared.world, spec)
    return env


def make_env(render_mode: str | None = None, **keys: Any) -> LineFollowEnv:
    spec, tracks = _setting(keys)
    simulators = Simulators()
    simulator = simulators.open(spec.simulator, spec, tracks[0], spec.look)
    return _rewarded(LineFollowEnv(spec, tracks, render_mode, simulator, simulators.close), spec)


make_env.metadata = LineFollowEnv.metadata  # type: ignore[attr-defined]


def make_vector_env(
    num_envs: int, render_mode: str | None = None, max_episode_steps: int | None = None, **keys: Any
) -> LineFollowVectorEnv:
    # `make_vec` adds no TimeLimit to an env that is vectorised by itself.
    limit = {"episode": {"max_steps": max_episode_steps}} if max_episode_steps else {}
    spec, tracks = _setting(overlay(keys, limit))
    if spec.simulator != "fast":
        raise FieldError(
            "simulator", "for Gazebo pass vectorization_mode='async', with a simulator for each env"
        )
    return _rewarded(LineFollowVectorEnv(spec, tracks, num_envs, render_mode), spec)
