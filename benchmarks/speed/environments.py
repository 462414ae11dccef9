"""Our environments and PPO beside their peers.

The peers are not dependencies. Set PEER_PYTHON to an interpreter that has Redline, stable-baselines3
and gymnasium[box2d]; without it their columns stay empty.
"""

import json
import os
import subprocess

import gymnasium
import numpy as np

from benchmarks.speed.rows import Row, per_second
from benchmarks.timing import median_seconds, seconds
from harness.simulation import trainer_for

NAME = "redline/LineFollow-v0"
PIXELS = {"kind": "pixels", "width": 96, "height": 96}
PPO_SETTINGS = {
    "our batch sizes": ({"envs": 256, "rollout": 32, "batch": 512, "epochs": 3}, 600_000),
    "the peer's batch sizes": ({"envs": 8, "rollout": 2048, "batch": 64, "epochs": 10}, 98_304),
}


def peer(*arguments):
    if python := os.environ.get("PEER_PYTHON"):
        return json.loads(
            subprocess.check_output([python, "-m", "benchmarks.speed.peers", json.dumps(arguments)])
        )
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


def _frames():
    car_racing = peer("car_racing")
    for name, envs, repeats in (
        ("one env", gymnasium.make(NAME, perception=PIXELS), 2000),
        ("16 envs", gymnasium.make_vec(NAME, 16, perception=PIXELS), 200),
    ):
        ours = steps_a_second(envs, repeats)
        against = (f"{per_second(car_racing)}, CarRacing-v3", ours / car_racing) if car_racing else ()
        yield Row(f"Gymnasium, 96x96 frames, {name}", "library", per_second(ours), "", *against)


def _ppo(name, settings, steps):
    keys = {"agent": {"kind": "ppo", "decay_steps": 10**12} | settings, "steps": steps}
    trainer_for(**keys)[1].train(1)
    _, trainer = trainer_for(**keys)
    ours = steps / seconds(lambda: trainer.train(steps))
    theirs, curve = peer("ppo", keys) or (None, None)
    against = (f"{per_second(theirs)} {curve}, Stable-Baselines3", ours / theirs) if theirs else ()
    return Row(
        f"PPO, {name}", "library", f"{per_second(ours)} {learning_curve(trainer.history())}", "", *against
    )


def measure():
    yield from _frames()
    rates = (per_second(steps_a_second(gymnasium.make_vec(NAME, count), 500)) for count in (100, 1000))
    yield Row("Gymnasium, line points: 100, 1,000 envs", "library", *rates)
    for name, (settings, steps) in PPO_SETTINGS.items():
        yield _ppo(name, settings, steps)
    if rewards := peer("plain_ppo"):
        learned = f"reward {rewards[0]:.0f}, then {rewards[1]:.0f}"
        yield Row("Unmodified Stable-Baselines3 on our env, 20,000 steps", "library", learned)
