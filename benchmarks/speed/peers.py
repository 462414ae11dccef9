"""The peers' side of `environments.py`, run by their interpreter."""

import json
import sys

import gymnasium
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv

from benchmarks.speed.environments import NAME, learning_curve, steps_a_second
from benchmarks.timing import seconds
from redline.driving.batch_env import DrivingBatchEnv
from redline.driving.tracks.builtin import builtin_track
from redline.spec.experiment import parse_run


class CarsEnv(VecEnv):
    """The batch of cars that our PPO learns from, so that the simulator costs both the same."""

    render_mode = None

    def __init__(self, spec):
        self.cars, self.scale = (
            DrivingBatchEnv(spec, [builtin_track(spec.track)], spec.agent.envs),
            spec.agent.reward_scale,
        )
        single = gymnasium.make(NAME)
        super().__init__(spec.agent.envs, single.observation_space, single.action_space)

    def reset(self):
        self.cars.reset()
        return self.cars.observations.copy()

    def step_async(self, actions):
        self.transition = self.cars.step(actions)

    def step_wait(self):
        rewards, terminated, truncated, last = self.transition
        infos = [{}] * self.num_envs
        for index in np.flatnonzero(truncated):
            infos[index] = {"terminal_observation": last[index], "TimeLimit.truncated": True}
        return self.cars.observations.copy(), self.scale * rewards, terminated | truncated, infos

    def get_attr(self, name, indices=None):
        return [getattr(self, name)] * self.num_envs

    close = set_attr = env_method = env_is_wrapped = None


def ppo(keys):
    spec = parse_run(keys)
    agent, env = spec.agent, CarsEnv(spec)
    sizes = {"n_steps": agent.rollout, "batch_size": agent.batch, "n_epochs": agent.epochs}
    rules = {"gamma": agent.discount, "gae_lambda": agent.trace_decay, "ent_coef": agent.entropy}
    network = {"net_arch": list(agent.hidden), "activation_fn": torch.nn.ReLU}
    model = PPO("MlpPolicy", env, agent.learning_rate, **sizes, **rules, policy_kwargs=network, seed=0)
    env.reset()
    return spec.steps / seconds(lambda: model.learn(spec.steps)), learning_curve(env.cars.history())


def plain_ppo():
    model = PPO("MlpPolicy", NAME, seed=0)
    before = evaluate_policy(model, Monitor(gymnasium.make(NAME)))[0]
    return before, evaluate_policy(model.learn(20_000), Monitor(gymnasium.make(NAME)))[0]


def car_racing():
    return steps_a_second(gymnasium.make("CarRacing-v3"), 100)


name, *arguments = json.loads(sys.argv[1])
print(json.dumps({"ppo": ppo, "plain_ppo": plain_ppo, "car_racing": car_racing}[name](*arguments)))
