"""Double DQN with replay and action masks (van Hasselt, Guez and Silver, 2016)."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from redline.formats.arrays import Arrays
from redline.learning.batch_env import BatchEnv
from redline.networks import ACTOR, SOFTMAX, forward, new_network
from redline.results import Training
from redline.spec.agents import DqnAgent
from redline_trainer.agents.deep import ADAM, DeepTrainer, Params, descend, stand_in
from redline_trainer.agents.replay import Batch, Replay

_LONGEST_GRADIENT = 10.0


def double_target(returns: Any, discounts: Any, chooser: Any, judge: Any, masks: Any) -> Any:
    """One network's values choose the best legal action, and another's say what it is worth."""
    best = jnp.where(masks, chooser, -jnp.inf).argmax(axis=1)
    return returns + discounts * jnp.take_along_axis(judge, best[:, None], axis=1)[:, 0]


@jax.jit
def _best(params: Params, observations: Any, masks: Any) -> Any:
    return jnp.where(masks, forward(params, ACTOR, observations), -jnp.inf).argmax(axis=1)


@jax.jit
def _learn(learned: Any, batches: Batch, rate: Any, scale: Any, target_rate: Any) -> Any:
    def loss(online: Params, batch: Batch, targets: Any) -> Any:
        taken = jnp.take_along_axis(
            forward(online, ACTOR, batch.observations), batch.actions[:, None], axis=1
        )
        return (optax.huber_loss(taken[:, 0], targets) * batch.weights).mean()

    def step(learned: Any, batch: Batch) -> tuple[Any, None]:
        target, online, moments = learned
        values = partial(forward, name=ACTOR, batch=batch.later)
        targets = double_target(
            scale * batch.returns, batch.discounts, values(online), values(target), batch.later_masks
        )
        online, moments = descend(
            online, moments, jax.grad(loss)(online, batch, targets), rate, _LONGEST_GRADIENT
        )
        return (optax.incremental_update(online, target, target_rate), online, moments), None

    return jax.lax.scan(step, learned, batches)[0]


class DqnTrainer(DeepTrainer):
    """Its policy is the target network, which as an average is the steadier of the two."""

    def __init__(self, agent: DqnAgent, arena: BatchEnv, seed: int) -> None:
        super().__init__(agent, arena, seed)
        self._agent, self._replay = agent, Replay(arena, agent.replay)
        shape, actions = arena.observations.shape[1:], arena.masks.shape[1]
        network = new_network(np.random.default_rng([seed, 0]), ACTOR, shape, agent.hidden, actions, 0.1)
        self.load_policy(
            network | ({f"{ACTOR}.{SOFTMAX}": np.zeros(0, np.float32)} if agent.output == "softmax" else {})
        )

    def load_policy(self, policy: Arrays) -> None:
        params = jax.device_put(policy)
        self._learned = (params, params, ADAM.init(params))

    @property
    def _epsilon(self) -> float:
        agent = self._agent
        steps = self._schedule_steps(agent)
        return float(np.interp(steps, (0, agent.decay_steps / 4), (agent.epsilon, agent.epsilon_min)))

    def _compile(self) -> None:
        agent, arena = self._agent, self._arena
        _best.lower(self._learned[1], arena.observations, arena.masks).compile()
        columns = (
            arena.observations,
            np.int32,
            np.float32,
            np.float32,
            arena.observations,
            arena.masks,
            bool,
        )
        batches = Batch(*(stand_in((agent.updates, agent.batch), like) for like in columns))
        _learn.lower(self._learned, batches, self._rate, agent.reward_scale, agent.target_rate).compile()

    def _iterate(self, rng: np.random.Generator) -> None:
        agent, arena = self._agent, self._arena
        for _ in range(agent.rollout):
            observations, masks = arena.observations.copy(), arena.masks.copy()
            actions = np.array(_best(self._learned[1], observations, masks))
            exploring = rng.random(len(masks)) < self._epsilon
            actions[exploring] = (masks[exploring] * (1 + rng.random(masks[exploring].shape))).argmax(axis=1)
            self._replay.add(observations, masks, actions, arena.step(actions))
        if batches := self._replay.sample(rng, (agent.updates, agent.batch), agent.discount, agent.lookahead):
            self._learned = _learn(self._learned, batches, self._rate, agent.reward_scale, agent.target_rate)

    def _live_arrays(self) -> Arrays:
        return super()._live_arrays() | self._replay.state()

    def summary(self) -> Training:
        return super().summary().model_copy(update={"final_epsilon": self._epsilon})
