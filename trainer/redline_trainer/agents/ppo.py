"""Proximal policy optimisation, for masked choices and continuous actions (Schulman and others, 2017)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from redline.formats.arrays import Array, Arrays
from redline.learning.batch_env import BatchEnv
from redline.networks import ACTOR, forward, new_network
from redline.spec.agents import PpoAgent
from redline_trainer.agents.deep import DeepTrainer, Optimizer, Params, placeholder

_CRITIC = "critic"
# Only a continuous policy has this parameter. Stored policies fix its name.
_LOG_STD = "log_spread"
_OPTIMIZER = Optimizer(max_grad_norm=0.5)
_VALUE_COEF = 0.5
_ILLEGAL_LOGIT = -1e9


class LearnerState(NamedTuple):
    """What an update changes. Checkpoints use these names."""

    # The actor's and the critic's.
    params: Params
    opt_state: optax.OptState

    @property
    def policy_params(self) -> Params:
        """With the critic, so that another run can learn on from it."""
        return self.params


class Hyperparams(NamedTuple):
    learning_rate: float
    reward_scale: float
    discount: float
    gae_lambda: float
    clip: float
    entropy_coef: float


class Rollout(NamedTuple):
    """One iteration's steps. Each field is (time, envs, ...)."""

    obs: jax.Array
    masks: jax.Array
    actions: jax.Array
    rewards: jax.Array
    terminated: jax.Array
    truncated: jax.Array
    # What followed each action, before any new episode began.
    next_obs: jax.Array


class Batch(NamedTuple):
    """What the loss reads. Each field is (batch, ...)."""

    obs: jax.Array
    masks: jax.Array
    actions: jax.Array
    # Under the policy that took the actions.
    old_log_probs: jax.Array
    advantages: jax.Array
    # The critic's targets.
    returns: jax.Array


def gae(
    rewards: jax.Array,
    values: jax.Array,
    next_values: jax.Array,
    terminated: jax.Array,
    truncated: jax.Array,
    discount: float,
    gae_lambda: float,
) -> jax.Array:
    """Generalised advantage estimates, (time, envs) (Schulman and others, 2016).

    Args:
        rewards: (time, envs) rewards of each step.
        values: (time, envs) values of the observation before it.
        next_values: (time, envs) values of the observation after it, in the same episode.
        terminated: (time, envs), true where the step ended its episode and nothing follows.
        truncated: (time, envs), true where a time limit ended it, which still bootstraps.
        discount: gamma.
        gae_lambda: from 0 for one-step TD errors, to 1 for whole returns.
    """
    td_errors = rewards + discount * next_values * ~terminated - values
    decays = discount * gae_lambda * ~(terminated | truncated)

    def step_back(
        next_advantage: jax.Array, step: tuple[jax.Array, jax.Array]
    ) -> tuple[jax.Array, jax.Array]:
        td_error, decay = step
        advantage = td_error + decay * next_advantage
        return advantage, advantage

    _, advantages = jax.lax.scan(step_back, jnp.zeros_like(td_errors[0]), (td_errors, decays), reverse=True)
    return advantages


def log_probs_and_entropy(
    params: Params, obs: jax.Array, masks: jax.Array, actions: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Each action's log probability, (batch,), and the mean entropy. A Gaussian's leave out their constants.

    Args:
        params: the actor's, at least.
        obs: (batch, ...) observations.
        masks: (batch, actions), true where an action is legal. A continuous policy ignores them.
        actions: (batch,) choices, or (batch, actions) continuous actions.
    """
    outputs = forward(params, ACTOR, obs)
    if _LOG_STD in params:
        log_std = params[_LOG_STD]
        z_scores = (actions - outputs) * jnp.exp(-log_std)
        log_probs = -(0.5 * z_scores**2 + log_std).sum(axis=1)
        return log_probs, log_std.sum()
    all_log_probs = jax.nn.log_softmax(jnp.where(masks, outputs, _ILLEGAL_LOGIT))
    taken = actions[:, None] == jnp.arange(all_log_probs.shape[1])
    log_probs = (all_log_probs * taken).sum(axis=1)
    entropy = -(jnp.exp(all_log_probs) * all_log_probs).sum(axis=1).mean()
    return log_probs, entropy


def ppo_loss(params: Params, batch: Batch, clip: float, entropy_coef: float) -> jax.Array:
    """The critic's squared error, less the clipped surrogate objective and an entropy bonus: a scalar.

    Args:
        params: the actor's and the critic's.
        batch: steps that an earlier policy took.
        clip: how far a probability ratio can move from 1 and still gain.
        entropy_coef: the weight of the bonus.
    """
    log_probs, entropy = log_probs_and_entropy(params, batch.obs, batch.masks, batch.actions)
    ratios = jnp.exp(log_probs - batch.old_log_probs)
    unclipped = ratios * batch.advantages
    clipped = ratios.clip(1 - clip, 1 + clip) * batch.advantages
    surrogate = jnp.minimum(unclipped, clipped)
    values: jax.Array = forward(params, _CRITIC, batch.obs)[:, 0]
    value_losses = (values - batch.returns) ** 2
    return (_VALUE_COEF * value_losses - surrogate).mean() - entropy_coef * entropy


@jax.jit
def _sample_actions(params: Params, obs: jax.Array, masks: jax.Array, noise: jax.Array) -> jax.Array:
    """`noise` is (envs, actions) and normal for continuous actions, and (envs, 1) and uniform for choices."""
    outputs: jax.Array = forward(params, ACTOR, obs)
    if _LOG_STD in params:
        return outputs + jnp.exp(params[_LOG_STD]) * noise
    probs = jax.nn.softmax(jnp.where(masks, outputs, _ILLEGAL_LOGIT))
    cdf = probs.cumsum(axis=1)
    # Just under the total, so that some legal action reaches it whatever the rounding.
    thresholds = noise * cdf[:, -1:] * (1 - 1e-6)
    return (masks & (cdf >= thresholds)).argmax(axis=1)


def _training_batch(params: Params, rollout: Rollout, hyperparams: Hyperparams) -> Batch:
    """All of a rollout's steps along one axis, with normalised advantages."""
    flat = Rollout(*(jax.lax.collapse(field, 0, 2) for field in rollout))
    values = forward(params, _CRITIC, flat.obs).reshape(rollout.rewards.shape)
    next_values = forward(params, _CRITIC, flat.next_obs).reshape(rollout.rewards.shape)
    advantages = gae(
        hyperparams.reward_scale * rollout.rewards,
        values,
        next_values,
        rollout.terminated,
        rollout.truncated,
        hyperparams.discount,
        hyperparams.gae_lambda,
    ).ravel()
    old_log_probs, _ = log_probs_and_entropy(params, flat.obs, flat.masks, flat.actions)
    return Batch(
        obs=flat.obs,
        masks=flat.masks,
        actions=flat.actions,
        old_log_probs=old_log_probs,
        advantages=(advantages - advantages.mean()) / (advantages.std() + 1e-8),
        returns=advantages + values.ravel(),
    )


@jax.jit
def _update(
    learner: LearnerState, rollout: Rollout, minibatch_indices: jax.Array, hyperparams: Hyperparams
) -> LearnerState:
    """One gradient step for each row of `minibatch_indices`, (updates, batch), which number the steps."""
    batch = _training_batch(learner.params, rollout, hyperparams)

    def gradient_step(learner: LearnerState, indices: jax.Array) -> tuple[LearnerState, None]:
        minibatch = Batch(*(field[indices] for field in batch))
        grads = jax.grad(ppo_loss)(learner.params, minibatch, hyperparams.clip, hyperparams.entropy_coef)
        params, opt_state = _OPTIMIZER.step(
            learner.params, learner.opt_state, grads, hyperparams.learning_rate
        )
        return LearnerState(params, opt_state), None

    learner, _ = jax.lax.scan(gradient_step, learner, minibatch_indices)
    return learner


class PpoTrainer(DeepTrainer[LearnerState]):
    """Each iteration samples a rollout from the policy, and then learns from it for `agent.epochs` passes."""

    def __init__(self, agent: PpoAgent, env: BatchEnv, seed: int) -> None:
        super().__init__(agent, env, seed)
        self._agent = agent
        rng = np.random.default_rng([seed, 0])
        obs_shape = env.observations.shape[1:]
        num_actions = env.masks.shape[1]
        policy = new_network(rng, ACTOR, obs_shape, agent.hidden, num_actions, gain=0.01)
        policy |= new_network(rng, _CRITIC, obs_shape, agent.hidden, 1, gain=1.0)
        if env.continuous:
            policy[_LOG_STD] = np.full(num_actions, np.log(agent.spread), np.float32)
        self.load_policy(policy)

    def load_policy(self, policy: Arrays) -> None:
        params = jax.device_put(policy)
        self._learner = LearnerState(params, _OPTIMIZER.init(params))

    @property
    def _actor_params(self) -> Params:
        return {name: param for name, param in self._learner.params.items() if not name.startswith(_CRITIC)}

    @property
    def _hyperparams(self) -> Hyperparams:
        agent = self._agent
        return Hyperparams(
            learning_rate=self._learning_rate,
            reward_scale=agent.reward_scale,
            discount=agent.discount,
            gae_lambda=agent.trace_decay,
            clip=agent.clip,
            entropy_coef=agent.entropy,
        )

    def _iterate(self, rng: np.random.Generator) -> None:
        rollout = self._collect_rollout(rng)
        minibatch_indices = self._shuffle(rng)
        self._learner = _update(self._learner, rollout, minibatch_indices, self._hyperparams)

    def _collect_rollout(self, rng: np.random.Generator) -> Rollout:
        agent = self._agent
        env = self._env
        if env.continuous:
            noises = rng.standard_normal((agent.rollout, *env.masks.shape), np.float32)
        else:
            noises = rng.random((agent.rollout, agent.envs, 1), np.float32)
        actor_params = self._actor_params
        steps = []
        for noise in noises:
            obs = env.observations.copy()
            masks = env.masks.copy()
            actions = np.asarray(_sample_actions(actor_params, obs, masks, noise))
            rewards, terminated, truncated, next_obs = env.step(actions)
            steps.append((obs, masks, actions, rewards, terminated, truncated, next_obs))
        fields = zip(*steps, strict=True)
        return Rollout._make(np.array(field) for field in fields)

    def _shuffle(self, rng: np.random.Generator) -> Array:
        """Step numbers, (updates, batch). Each epoch leaves out those that do not fill a minibatch."""
        agent = self._agent
        num_steps = agent.envs * agent.rollout
        used = num_steps - num_steps % agent.batch
        epochs = [rng.permutation(num_steps)[:used] for _ in range(agent.epochs)]
        return np.concatenate(epochs).reshape(-1, agent.batch)

    def _compile(self) -> None:
        agent = self._agent
        env = self._env
        noise = placeholder(env.masks.shape if env.continuous else (agent.envs, 1), np.float32)
        _sample_actions.lower(self._actor_params, env.observations, env.masks, noise).compile()

        shape = (agent.rollout, agent.envs)
        per_action = shape + env.masks.shape[1:]
        obs = placeholder(shape + env.observations.shape[1:], env.observations.dtype)
        rollout = Rollout(
            obs=obs,
            masks=placeholder(per_action, bool),
            actions=placeholder(per_action, np.float32) if env.continuous else placeholder(shape, np.int32),
            rewards=placeholder(shape, np.float32),
            terminated=placeholder(shape, bool),
            truncated=placeholder(shape, bool),
            next_obs=obs,
        )
        updates = agent.epochs * (agent.envs * agent.rollout // agent.batch)
        minibatch_indices = placeholder((updates, agent.batch), np.int32)
        _update.lower(self._learner, rollout, minibatch_indices, self._hyperparams).compile()
