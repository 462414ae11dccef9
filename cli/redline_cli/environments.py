"""Making Gymnasium environments from an experiment's keys, with the tracks that the command would find."""

from typing import Any

from redline.envs import LineFollowEnv, LineFollowVectorEnv
from redline.errors import FieldError
from redline.spec.base import overlay, validate
from redline.spec.driving import DrivingSpec
from redline_cli.common import find_track


def _spec(keys: dict[str, Any]) -> DrivingSpec:
    # The agent decides only the defaults, and PPO accepts every sensor and kind of action.
    return validate(
        DrivingSpec,
        overlay(
            {
                "agent": {"kind": "ppo", "envs": 1, "rollout": 2, "batch": 2},
                "episode": {"wall_margin_m": 0, "extra_noise": 0},
            },
            keys,
        ),
    )


def make_env(render_mode: str | None = None, **keys: Any) -> LineFollowEnv:
    spec = _spec(keys)
    tracks = [find_track(name) for name in spec.training_tracks]
    if spec.simulator == "fast":
        return LineFollowEnv(spec, tracks, render_mode)
    from redline_trainer.simulators import Simulators

    simulators = Simulators()
    return LineFollowEnv(
        spec, tracks, render_mode, simulators.open("gazebo", spec, tracks[0], spec.look), simulators.close
    )


make_env.metadata = LineFollowEnv.metadata  # type: ignore[attr-defined]


def make_vector_env(num_envs: int, render_mode: str | None = None, **keys: Any) -> LineFollowVectorEnv:
    spec = _spec(keys)
    if spec.simulator != "fast":
        raise FieldError(
            "simulator", "for Gazebo pass vectorization_mode='async', with a simulator for each env"
        )
    return LineFollowVectorEnv(
        spec, [find_track(name) for name in spec.training_tracks], num_envs, render_mode
    )
