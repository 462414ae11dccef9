"""Making Gymnasium environments from an experiment's keys, with the tracks that the lab knows."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar

from gymnasium.utils.seeding import np_random

from redline.driving.env import LineFollowEnv, LineFollowVectorEnv
from redline.driving.fit import require_fit
from redline.driving.simulators import Simulators
from redline.driving.spec import DrivingSpec
from redline.driving.tracks import is_built_in
from redline.driving.tracks.builtin import builtin_track
from redline.driving.tracks.track import Track
from redline.errors import FieldError
from redline.runtime.providers import provider
from redline.spec.base import overlay, validate
from redline.spec.reward_files import RewardFile, read_reward
from redline.spec.unused import dotted_keys, refuse_unused

Env = TypeVar("Env", LineFollowEnv, LineFollowVectorEnv)
_FOR_EXPERIMENTS = ("steps", "seconds", "parent", "imported", "evaluate", "agent")
# The agent decides only the defaults, and PPO accepts every sensor and kind of action.
_DEFAULTS = {
    "agent": {"kind": "ppo", "envs": 1, "rollout": 2, "batch": 2},
    "episode": {"wall_margin_m": 0, "extra_noise": 0},
}


def _parse(keys: Any) -> DrivingSpec:
    return validate(DrivingSpec, overlay(_DEFAULTS, keys))


def _setting(keys: dict[str, Any]) -> tuple[DrivingSpec, list[Track], RewardFile | None]:
    for key in dotted_keys(keys):
        if key.partition(".")[0] in _FOR_EXPERIMENTS and key != "agent.kind":
            raise FieldError(key, "belongs to an experiment; an environment trains and evaluates nothing")
    spec = _parse(keys)
    refuse_unused([(keys, spec)], _parse)
    tracks = [
        builtin_track(name) if is_built_in(name) else provider("tracks")(name)
        for name in spec.training_tracks
    ]
    for name, track in zip(spec.training_tracks, tracks, strict=True):
        require_fit(spec, name, track, "track")
    reward = read_reward(spec.reward.python, Path.cwd()) if spec.reward.python else None
    if reward:
        reward.require(spec.reward.python_sha256)
    return spec.fitted(keys, min(track.narrowest_m for track in tracks)), tracks, reward


def _seeded(env: Env, spec: DrivingSpec, keys: dict[str, Any]) -> Env:
    """The `seed` key stands until `reset` is given another."""
    if "seed" in keys:
        env.np_random = np_random(spec.seed)[0]
    return env


def make_env(render_mode: str | None = None, **keys: Any) -> LineFollowEnv:
    spec, tracks, reward = _setting(keys)
    with ExitStack() as held:
        simulators = held.enter_context(Simulators())
        simulator = simulators.open(spec.simulator, spec, tracks[0], spec.look)
        env = LineFollowEnv(spec, tracks, render_mode, simulator, simulators.close, reward)
        held.pop_all()
    return _seeded(env, spec, keys)


make_env.metadata = LineFollowEnv.metadata  # type: ignore[attr-defined]


def make_vector_env(
    num_envs: int, render_mode: str | None = None, max_episode_steps: int | None = None, **keys: Any
) -> LineFollowVectorEnv:
    # `make_vec` adds no TimeLimit to an env that is vectorised by itself.
    limit = {"episode": {"max_steps": max_episode_steps}} if max_episode_steps else {}
    spec, tracks, reward = _setting(overlay(keys, limit))
    if spec.simulator != "fast":
        raise FieldError(
            "simulator", "for Gazebo pass vectorization_mode='async', with a simulator for each env"
        )
    return _seeded(LineFollowVectorEnv(spec, tracks, num_envs, render_mode, reward), spec, keys)
