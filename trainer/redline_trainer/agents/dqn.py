"""Double DQN with replay and action masks (van Hasselt, Guez and Silver, 2016)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from redline.formats.arrays import Array, Arrays
from redline.learning.batch_env import BatchEnv
from redline.networks import ACTOR, SOFTMAX, forward, new_network
from redline.results import Training
from redline.spec.agents import DqnAgent
from redline_trainer.agents.deep import DeepTrainer, Optimizer, Params, placeholder, slice_sizes
from redline_trainer.agents.replay import Batch, ReplayBuffer

_OPTIMIZER = Optimizer(max_grad_norm=10.0)


class LearnerState(NamedTuple):
    """What an update changes. Checkpoints use these names."""

    # A moving average of the online network.
    target_params: Params
    online_params: Params
    opt_state: optax.OptState

    @property
    def policy_params(self) -> Params:
        """The target network, which as an average is the steadier of the two."""
        return self.target_params


class Hyperparams(NamedTuple):
    learning_rate: float
    reward_scale: float
    # The online network's share in each step of the target's average, often called tau.
    target_rate: float


def double_q_target(
    returns: jax.Array,
    discounts: jax.Array,
    next_q_online: jax.Array,
    next_q_target: jax.Array,
    next_masks: jax.Array,
) -> jax.Array:
    """The n-step target of each transition, (batch,).

    Args:
        returns: (batch,) discounted sums of the n rewards.
        discounts: (batch,) weights of the next observation's value, 0 after a termination.
        next_q_online: (batch, actions) Q-values that select the next action.
        next_q_target: (batch, actions) Q-values that evaluate it.
        next_masks: (batch, actions), true where the next action is legal.
    """
    next_actions = jnp.where(next_masks, next_q_online, -jnp.inf).argmax(axis=1)
    next_values = jnp.take_along_axis(next_q_target, next_actions[:, None], axis=1)[:, 0]
    return returns + discounts * next_values


def td_loss(params: Params, batch: Batch[jax.Array], targets: jax.Array) -> jax.Array:
    """The mean Huber loss, a scalar, between the Q-values of the actions taken and `targets`, (batch,)."""
    q_values = forward(params, ACTOR, batch.obs)
    q_taken = jnp.take_along_axis(q_values, batch.actions[:, None], axis=1)[:, 0]
    losses: jax.Array = optax.huber_loss(q_taken, targets)
    return (losses * batch.valid).mean()


@jax.jit
def _greedy_actions(params: Params, obs: jax.Array, masks: jax.Array) -> jax.Array:
    q_values = forward(params, ACTOR, obs)
    return jnp.where(masks, q_values, -jnp.inf).argmax(axis=1)


def _random_actions(rng: np.random.Generator, masks: Array) -> Array:
    """One legal action for each row of `masks`, all equally likely."""
    priorities = masks * (1 + rng.random(masks.shape))
    return np.asarray(priorities.argmax(axis=1))


def _gradients(learner: LearnerState, batch: Batch[jax.Array], hyperparams: Hyperparams) -> Params:
    targets = double_q_target(
        returns=hyperparams.reward_scale * batch.returns,
        discounts=batch.discounts,
        next_q_online=forward(learner.online_params, ACTOR, batch.next_obs),
        next_q_target=forward(learner.target_params, ACTOR, batch.next_obs),
        next_masks=batch.next_masks,
    )
    grads: Params = jax.grad(td_loss)(learner.online_params, batch, targets)
    return grads


def _descend(learner: LearnerState, grads: Params, hyperparams: Hyperparams) -> LearnerState:
    online_params, opt_state = _OPTIMIZER.step(
        learner.online_params, learner.opt_state, grads, hyperparams.learning_rate
    )
    target_params = optax.incremental_update(online_params, learner.target_params, hyperparams.target_rate)
    return LearnerState(target_params, online_params, opt_state)


_jit_gradients = jax.jit(_gradients)
_jit_descend = jax.jit(_descend)


@jax.jit
def _update(learner: LearnerState, batches: Batch[jax.Array], hyperparams: Hyperparams) -> LearnerState:
    """One gradient step on each of `batches`, whose fields are (updates, batch, ...)."""

    def gradient_step(learner: LearnerState, batch: Batch[jax.Array]) -> tuple[LearnerState, None]:
        return _descend(learner, _gradients(learner, batch, hyperparams), hyperparams), None

    learner, _ = jax.lax.scan(gradient_step, learner, batches)
    return learner


class DqnTrainer(DeepTrainer[LearnerState]):
    """Each iteration adds epsilon-greedy steps to the replay buffer, and then learns from samples of it."""

    def __init__(self, agent: DqnAgent, env: BatchEnv, seed: int) -> None:
        super().__init__(agent, env, seed)
        self._agent = agent
        self._buffer = ReplayBuffer(env, agent.replay)
        rng = np.random.default_rng([seed, 0])
        obs_shape = env.observations.shape[1:]
        num_actions = env.masks.shape[1]
        policy = new_network(rng, ACTOR, obs_shape, agent.hidden, num_actions, gain=0.1)
        if agent.output == "softmax":
            policy[f"{ACTOR}.{SOFTMAX}"] = np.zeros(0, np.float32)
        self.load_policy(policy)

    def load_policy(self, policy: Arrays) -> None:
        params = jax.device_put(policy)
        self._learner = LearnerState(params, params, _OPTIMIZER.init(params))

    @property
    def _epsilon(self) -> float:
        agent = self._agent
        steps = self._schedule_steps(agent)
        return float(np.interp(steps, (0, agent.decay_steps / 4), (agent.epsilon, agent.epsilon_min)))

    @property
    def _hyperparams(self) -> Hyperparams:
        return Hyperparams(self._learning_rate, self._agent.reward_scale, self._agent.target_rate)

    def _act(self, step: int) -> None:
        env = self._env
        obs = env.observations.copy()
        masks = env.masks.copy()
        actions = np.array(_greedy_actions(self._learner.online_params, obs, masks))
        exploring = self._rng.random(len(actions)) < self._epsilon
        actions[exploring] = _random_actions(self._rng, masks[exploring])
        transition = env.step(actions)
        self._buffer.add(obs, masks, actions, transition)

    def _sample(self, *shape: int) -> Batch[Array] | None:
        return self._buffer.sample(self._rng, shape, self._agent.discount, self._agent.lookahead)

    def _learn_whole(self) -> None:
        if batches := self._sample(self._agent.updates, self._agent.batch):
            self._learner = _update(self._learner, batches, self._hyperparams)

    def _learn_part(self, part: int) -> None:
        rows = self._batch_slices[part % len(self._batch_slices)]
        batch = self._sample(rows.stop - rows.start)
        if batch is None:
            return
        hyperparams = self._hyperparams
        if grads := self._accumulate(_jit_gradients(self._learner, batch, hyperparams), rows):
            self._learner = _jit_descend(self._learner, grads, hyperparams)

    def _compile(self) -> None:
        env = self._env
        learner = self._learner
        _greedy_actions.lower(learner.online_params, env.observations, env.masks).compile()
        if self._is_whole:
            batches = self._placeholder_batch(self._agent.updates, self._agent.batch)
            _update.lower(learner, batches, self._hyperparams).compile()
            return
        for size in slice_sizes(self._batch_slices):
            _jit_gradients.lower(learner, self._placeholder_batch(size), self._hyperparams).compile()
        _jit_descend.lower(learner, learner.online_params, self._hyperparams).compile()

    def _placeholder_batch(self, *shape: int) -> Batch[jax.Array]:
        env = self._env
        obs = placeholder(shape + env.observations.shape[1:], env.observations.dtype)
        return Batch(
            obs=obs,
            actions=placeholder(shape, np.int32),
            returns=placeholder(shape, np.float32),
            discounts=placeholder(shape, np.float32),
            next_obs=obs,
            next_masks=placeholder(shape + env.masks.shape[1:], bool),
            valid=placeholder(shape, bool),
        )

    def _live_arrays(self) -> Arrays:
        return super()._live_arrays() | self._buffer.state()

    def summary(self) -> Training:
        return super().summary().model_copy(update={"final_epsilon": self._epsilon})
