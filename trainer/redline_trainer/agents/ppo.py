"""Proximal policy optimisation, for masked choices and continuous actions (Schulman and others, 2017)."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from redline.formats.arrays import Array, Arrays
from redline.learning.batch_env import BatchEnv
from redline.networks import ACTOR, forward, new_network
from redline.spec.agents import PpoAgent
from redline_trainer.agents.deep import DeepTrainer, Optimizer, Params, placeholder, slice_sizes, slices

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


def _evaluate(params: Params, flat: Rollout) -> tuple[jax.Array, jax.Array, jax.Array]:
    """For steps along one axis: the values before and after each, and its action's log probability."""
    values = forward(params, _CRITIC, flat.obs)[:, 0]
    next_values = forward(params, _CRITIC, flat.next_obs)[:, 0]
    log_probs, _ = log_probs_and_entropy(params, flat.obs, flat.masks, flat.actions)
    return values, next_values, log_probs


def _targets(
    rollout: Rollout, values: jax.Array, next_values: jax.Array, hyperparams: Hyperparams
) -> tuple[jax.Array, jax.Array]:
    """Normalised advantages and returns. They and the values are (time * envs,)."""
    advantages = gae(
        hyperparams.reward_scale * rollout.rewards,
        values.reshape(rollout.rewards.shape),
        next_values.reshape(rollout.rewards.shape),
        rollout.terminated,
        rollout.truncated,
        hyperparams.discount,
        hyperparams.gae_lambda,
    ).ravel()
    return (advantages - advantages.mean()) / (advantages.std() + 1e-8), advantages + values


def _flatten(rollout: Rollout) -> Rollout:
    return Rollout(*(field.reshape(-1, *field.shape[2:]) for field in rollout))


def _gradients(params: Params, batch: Batch, hyperparams: Hyperparams) -> Params:
    grads: Params = jax.grad(ppo_loss)(params, batch, hyperparams.clip, hyperparams.entropy_coef)
    return grads


def _descend(learner: LearnerState, grads: Params, hyperparams: Hyperparams) -> LearnerState:
    return LearnerState(*_OPTIMIZER.step(learner.params, learner.opt_state, grads, hyperparams.learning_rate))


_jit_evaluate = jax.jit(_evaluate)
_jit_targets = jax.jit(_targets)
_jit_gradients = jax.jit(_gradients)
_jit_descend = jax.jit(_descend)


@jax.jit
def _update(
    learner: LearnerState, rollout: Rollout, minibatch_indices: jax.Array, hyperparams: Hyperparams
) -> LearnerState:
    """One gradient step for each row of `minibatch_indices`, (updates, batch), which number the steps."""
    flat = _flatten(rollout)
    values, next_values, old_log_probs = _evaluate(learner.params, flat)
    advantages, returns = _targets(rollout, values, next_values, hyperparams)
    batch = Batch(flat.obs, flat.masks, flat.actions, old_log_probs, advantages, returns)

    def gradient_step(learner: LearnerState, indices: jax.Array) -> tuple[LearnerState, None]:
        minibatch = Batch(*(field[indices] for field in batch))
        return _descend(learner, _gradients(learner.params, minibatch, hyperparams), hyperparams), None

    learner, _ = jax.lax.scan(gradient_step, learner, minibatch_indices)
    return learner


class PpoTrainer(DeepTrainer[LearnerState]):
    """Each iteration samples a rollout from the policy, and then learns from it for `agent.epochs` passes."""

    def __init__(self, agent: PpoAgent, env: BatchEnv, seed: int) -> None:
        super().__init__(agent, env, seed)
        self._agent = agent
        self._rollout_slices = slices(agent.envs * agent.rollout, self._workload.slice_rows)
        # The latest epoch's order of steps, under its seed.
        self._order: tuple[list[int], Array] = ([], np.zeros(0, np.int64))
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

    @property
    def _rollout(self) -> Rollout:
        return Rollout._make(self._scratch[name] for name in Rollout._fields)

    def _act(self, step: int) -> None:
        env = self._env
        if step == 0:
            rollout = self._placeholder_rollout(self._agent.rollout, self._agent.envs)
            fields = rollout._asdict()
            self._scratch = {name: np.zeros(field.shape, field.dtype) for name, field in fields.items()}
        if env.continuous:
            noise = self._rng.standard_normal(np.shape(env.masks), np.float32)
        else:
            noise = self._rng.random((self._agent.envs, 1), np.float32)
        scratch = self._scratch
        scratch["obs"][step] = env.observations
        scratch["masks"][step] = env.masks
        actions = _sample_actions(self._actor_params, scratch["obs"][step], scratch["masks"][step], noise)
        scratch["actions"][step] = actions
        transition = env.step(scratch["actions"][step])
        for name, field in zip(("rewards", "terminated", "truncated", "next_obs"), transition, strict=True):
            scratch[name][step] = field

    def _learn_whole(self) -> None:
        self._learner = _update(self._learner, self._rollout, self._shuffle(self._rng), self._hyperparams)

    @property
    def _learning_parts(self) -> int:
        return len(self._rollout_slices) + super()._learning_parts

    def _learn_part(self, part: int) -> None:
        if part < len(self._rollout_slices):
            self._evaluate_slice(self._rollout_slices[part])
            return
        update, number = divmod(part - len(self._rollout_slices), len(self._batch_slices))
        rows = self._batch_slices[number]
        flat = _flatten(self._rollout)
        targets = (self._scratch[name] for name in ("old_log_probs", "advantages", "returns"))
        indices = self._minibatch_indices(update)[rows]
        columns: list[Any] = [flat.obs, flat.masks, flat.actions, *targets]
        batch = Batch._make(column[indices] for column in columns)
        hyperparams = self._hyperparams
        if grads := self._accumulate(_jit_gradients(self._learner.params, batch, hyperparams), rows):
            self._learner = _jit_descend(self._learner, grads, hyperparams)

    def _evaluate_slice(self, rows: slice) -> None:
        """After the rollout's last slice, the advantages and returns follow."""
        scratch = self._scratch
        num_steps = self._agent.envs * self._agent.rollout
        names = ("values", "next_values", "old_log_probs")
        if rows.start == 0:
            scratch |= {name: np.zeros(num_steps, np.float32) for name in names}
        flat = Rollout(*(field[rows] for field in _flatten(self._rollout)))
        for name, result in zip(names, _jit_evaluate(self._learner.params, flat), strict=True):
            scratch[name][rows] = result
        if rows.stop == num_steps:
            values = (scratch.pop("values"), scratch.pop("next_values"))
            advantages, returns = _jit_targets(self._rollout, *values, self._hyperparams)
            scratch |= {"advantages": np.asarray(advantages), "returns": np.asarray(returns)}

    def _minibatch_indices(self, update: int) -> Array:
        """Each epoch has a seed of its own, so that only its order is held, and none is saved."""
        agent = self._agent
        num_steps = agent.envs * agent.rollout
        epoch, number = divmod(update, num_steps // agent.batch)
        seed = [self._seed, 2, int(self._iteration), epoch]
        if self._order[0] != seed:
            self._order = (seed, np.random.default_rng(seed).permutation(num_steps))
        return self._order[1][number * agent.batch : (number + 1) * agent.batch]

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

        learner = self._learner
        hyperparams = self._hyperparams
        rollout = self._placeholder_rollout(agent.rollout, agent.envs)
        if self._is_whole:
            minibatch_indices = placeholder((self._workload.updates, agent.batch), np.int32)
            _update.lower(learner, rollout, minibatch_indices, hyperparams).compile()
            return
        for size in slice_sizes(self._rollout_slices):
            _jit_evaluate.lower(learner.params, self._placeholder_rollout(size)).compile()
        values = placeholder((agent.rollout * agent.envs,), np.float32)
        _jit_targets.lower(rollout, values, values, hyperparams).compile()
        for size in slice_sizes(self._batch_slices):
            flat = self._placeholder_rollout(size)
            numbers = placeholder((size,), np.float32)
            batch = Batch(flat.obs, flat.masks, flat.actions, numbers, numbers, numbers)
            _jit_gradients.lower(learner.params, batch, hyperparams).compile()
        _jit_descend.lower(learner, learner.params, hyperparams).compile()

    def _placeholder_rollout(self, *shape: int) -> Rollout:
        env = self._env
        per_action = shape + env.masks.shape[1:]
        obs = placeholder(shape + env.observations.shape[1:], env.observations.dtype)
        return Rollout(
            obs=obs,
            masks=placeholder(per_action, bool),
            actions=placeholder(per_action, np.float32) if env.continuous else placeholder(shape, np.int32),
            rewards=placeholder(shape, np.float32),
            terminated=placeholder(shape, bool),
            truncated=placeholder(shape, bool),
            next_obs=obs,
        )
