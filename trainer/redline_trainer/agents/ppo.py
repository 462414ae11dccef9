"""Proximal policy optimisation, for masked choices and continuous actions (Schulman and others, 2017)."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from redline.formats.arrays import Arrays
from redline.learning.batch_env import BatchEnv
from redline.networks import ACTOR, forward, new_network
from redline.spec.agents import PpoAgent
from redline_trainer.agents.deep import ADAM, DeepTrainer, Params, descend, stand_in

_CRITIC, _SPREAD = "critic", "log_spread"
_LONGEST_GRADIENT = 0.5
_VALUE_WEIGHT = 0.5
_ILLEGAL = -1e9


class Rollout(NamedTuple):
    observations: Any
    masks: Any
    actions: Any
    rewards: Any
    terminated: Any
    truncated: Any
    later: Any


class _Settings(NamedTuple):
    rate: Any
    reward_scale: float
    discount: float
    trace_decay: float
    clip: float
    entropy: float


def advantages(
    rewards: Any, values: Any, later: Any, terminated: Any, truncated: Any, discount: Any, decay: Any
) -> Any:
    """Generalised advantage estimates along the first axis. A time limit still bootstraps."""
    errors = rewards + discount * later * ~terminated - values
    carried = discount * decay * ~(terminated | truncated)

    def back(following: Any, step: Any) -> tuple[Any, Any]:
        advantage = step[0] + step[1] * following
        return advantage, advantage

    return jax.lax.scan(back, jnp.zeros_like(errors[0]), (errors, carried), reverse=True)[1]


@jax.jit
def _sample(params: Params, observations: Any, masks: Any, noise: Any) -> Any:
    """`noise` is normal for continuous actions, and for choices one uniform number per row."""
    outputs = forward(params, ACTOR, observations)
    if _SPREAD in params:
        return outputs + jnp.exp(params[_SPREAD]) * noise
    chances = jax.nn.softmax(jnp.where(masks, outputs, _ILLEGAL))
    below = chances.cumsum(axis=1)
    return (masks & (below >= noise * below[:, -1:] * (1 - 1e-6))).argmax(axis=1)


def _log_chance_and_entropy(params: Params, observations: Any, masks: Any, actions: Any) -> tuple[Any, Any]:
    outputs = forward(params, ACTOR, observations)
    if _SPREAD in params:
        spread = params[_SPREAD]
        return -(0.5 * ((actions - outputs) * jnp.exp(-spread)) ** 2 + spread).sum(axis=1), spread.sum()
    logs = jax.nn.log_softmax(jnp.where(masks, outputs, _ILLEGAL))
    taken = (logs * (actions[:, None] == jnp.arange(logs.shape[1]))).sum(axis=1)
    return taken, -(jnp.exp(logs) * logs).sum(axis=1).mean()


def _loss(params: Params, batch: Any, settings: _Settings) -> Any:
    observations, masks, actions, old_logs, advantage, returns = batch
    logs, entropy = _log_chance_and_entropy(params, observations, masks, actions)
    ratio = jnp.exp(logs - old_logs)
    gain = jnp.minimum(ratio * advantage, ratio.clip(1 - settings.clip, 1 + settings.clip) * advantage)
    value_error = (forward(params, _CRITIC, observations)[:, 0] - returns) ** 2
    return (_VALUE_WEIGHT * value_error - gain).mean() - settings.entropy * entropy


@jax.jit
def _learn(learned: Any, rollout: Rollout, order: Any, settings: _Settings) -> Any:
    params, shape = learned[0], rollout.rewards.shape
    flat = jax.tree.map(partial(jax.lax.collapse, start_dimension=0, stop_dimension=2), rollout)
    values, later = (
        forward(params, _CRITIC, seen).reshape(shape) for seen in (flat.observations, flat.later)
    )
    rewards, ends = settings.reward_scale * rollout.rewards, (rollout.terminated, rollout.truncated)
    advantage = advantages(rewards, values, later, *ends, settings.discount, settings.trace_decay).ravel()
    old_logs, _ = _log_chance_and_entropy(params, *flat[:3])
    data = (
        *flat[:3],
        old_logs,
        (advantage - advantage.mean()) / (advantage.std() + 1e-8),
        advantage + values.ravel(),
    )

    def step(learned: Any, rows: Any) -> tuple[Any, None]:
        gradients = jax.grad(_loss)(learned[0], [column[rows] for column in data], settings)
        return descend(learned[0], learned[1], gradients, settings.rate, _LONGEST_GRADIENT), None

    return jax.lax.scan(step, learned, order)[0]


class PpoTrainer(DeepTrainer):
    def __init__(self, agent: PpoAgent, arena: BatchEnv, seed: int) -> None:
        super().__init__(agent, arena, seed)
        self._agent = agent
        rng, shape, actions = (
            np.random.default_rng([seed, 0]),
            arena.observations.shape[1:],
            arena.masks.shape[1],
        )
        policy = new_network(rng, ACTOR, shape, agent.hidden, actions, 0.01)
        policy |= new_network(rng, _CRITIC, shape, agent.hidden, 1, 1.0)
        if arena.continuous:
            policy[_SPREAD] = np.full(actions, np.log(agent.spread), np.float32)
        self.load_policy(policy)

    def load_policy(self, policy: Arrays) -> None:
        params = jax.device_put(policy)
        self._learned = (params, ADAM.init(params))

    @property
    def _actor(self) -> Params:
        return {name: value for name, value in self._learned[0].items() if not name.startswith(_CRITIC)}

    @property
    def _update_settings(self) -> _Settings:
        agent = self._agent
        return _Settings(
            self._rate, agent.reward_scale, agent.discount, agent.trace_decay, agent.clip, agent.entropy
        )

    def _compile(self) -> None:
        agent, arena = self._agent, self._arena
        noise = np.zeros(arena.masks.shape if arena.continuous else (agent.envs, 1), np.float32)
        _sample.lower(self._actor, arena.observations, arena.masks, noise).compile()
        actions = noise if arena.continuous else np.int32
        columns = (arena.observations, arena.masks, actions, np.float32, bool, bool, arena.observations)
        rollout = Rollout(*(stand_in((agent.rollout, agent.envs), like) for like in columns))
        order = stand_in((agent.epochs * (agent.envs * agent.rollout // agent.batch), agent.batch), np.int32)
        _learn.lower(self._learned, rollout, order, self._update_settings).compile()

    def _iterate(self, rng: np.random.Generator) -> None:
        agent, arena, steps = self._agent, self._arena, []
        if arena.continuous:
            noises = rng.standard_normal((agent.rollout, *arena.masks.shape), np.float32)
        else:
            noises = rng.random((agent.rollout, agent.envs, 1), np.float32)
        actor = self._actor
        for noise in noises:
            observations, masks = arena.observations.copy(), arena.masks.copy()
            actions = np.asarray(_sample(actor, observations, masks, noise))
            steps.append((observations, masks, actions, *arena.step(actions)))
        size = agent.envs * agent.rollout
        order = np.concatenate(
            [rng.permutation(size)[: size - size % agent.batch] for _ in range(agent.epochs)]
        )
        rollout = Rollout(*map(np.array, zip(*steps, strict=True)))
        self._learned = _learn(self._learned, rollout, order.reshape(-1, agent.batch), self._update_settings)
