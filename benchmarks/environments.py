"""Our environments and PPO beside their peers.

The peers are not dependencies. Set PEER_PYTHON to an interpreter that has Redline, stable-baselines3
and gymnasium[box2d]; without it their columns stay empty.
"""

import json
import os
import subprocess

import gymnasium
import numpy as np

from benchmarks.timing import median_seconds, seconds
from tests.support import trainer_for

NAME = "redline/LineFollow-v0"
PIXELS = {"kind": "pixels", "width": 96, "height": 96}
PPO_SETTINGS = {
    "our defaults": ({"envs": 256, "rollout": 32, "batch": 512, "epochs": 3}, 600_000),
    "its defaults": ({"envs": 8, "rollout": 2048, "batch": 64, "epochs": 10}, 98_304),
}


def peer(*arguments):
    if python := os.environ.get("PEER_PYTHON"):
        return json.loads(subprocess.check_output([python, "-m", "benchmarks.peers", json.dumps(arguments)]))
    return None


def steps_a_second(envs, repeats):
    envs.reset(seed=0)
    actions = [envs.action_space.sample() for _ in range(repeats)]
    return (
        getattr(envs, "num_envs", 1)
        * repeats
        / median_seconds(lambda: [envs.step(each) and 0 for each in actions])
    )


def learning_curve(history):
    """The mean reward of an episode in each quarter of training."""
    quarter = np.minimum(4 * np.cumsum(history["steps"]) // history["steps"].sum(), 3)
    return [
        round(history["reward"][quarter == n].sum() / history["episodes"][quarter == n].sum())
        for n in range(4)
    ]


def _row(label, ours, theirs, note="", their_note=""):
    against = [f"{theirs:,.0f} steps/s{their_note}", f"{ours / theirs:,.1f}x"] if theirs else []
    return label, f"{ours:,.0f} steps/s{note}", *against


def measure():
    car_racing = peer("car_racing")
    yield _row(
        "96x96 frames, one env, against CarRacing-v3",
        steps_a_second(gymnasium.make(NAME, perception=PIXELS), 2000),
        car_racing,
    )
    yield _row(
        "96x96 frames, 16 envs",
        steps_a_second(gymnasium.make_vec(NAME, 16, perception=PIXELS), 200),
        car_racing,
    )
    for count in (64, 1024):
        yield _row(f"Line points, {count:,} envs", steps_a_second(gymnasium.make_vec(NAME, count), 500), None)
    for name, (settings, steps) in PPO_SETTINGS.items():
        keys = {"agent": {"kind": "ppo", "decay_steps": 10**12} | settings, "steps": steps}
        trainer_for(**keys)[1].train(1)
        _, trainer = trainer_for(**keys)
        ours = steps / seconds(lambda: trainer.train(steps))  # noqa: B023
        theirs, curve = peer("ppo", keys) or (None, None)
        label = f"PPO against Stable-Baselines3, {name}"
        yield _row(
            label, ours, theirs, f"; rewards {learning_curve(trainer.history())}", f"; rewards {curve}"
        )
    if rewards := peer("plain_ppo"):
        yield (
            "Unmodified Stable-Baselines3 on the env: episode reward",
            f"{rewards[0]:.0f} before, {rewards[1]:.0f} after",
        )
