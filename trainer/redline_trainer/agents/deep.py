"""What DQN and PPO share: whole iterations, seeded one by one, and checkpoints of their JAX state."""

from abc import abstractmethod
from typing import Any, Generic, Protocol, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
import optax
from numpy.typing import DTypeLike

from redline.formats.arrays import Array, Arrays
from redline.learning.batch_env import BatchEnv
from redline.learning.trainer import Trainer
from redline.results import Training
from redline.spec.agents import DeepAgent

# A network's arrays, named as `redline.networks` names them.
Params = dict[str, jax.Array]


class Optimizer:
    """Adam on gradients clipped to a global norm. Each step is given its learning rate."""

    def __init__(self, max_grad_norm: float) -> None:
        # Checkpoints use these names.
        self._chain = optax.named_chain(
            ("clip", optax.clip_by_global_norm(max_grad_norm)),
            ("adam", optax.scale_by_adam(eps=1e-5)),
        )

    def init(self, params: Params) -> optax.OptState:
        return self._chain.init(params)

    def step(
        self, params: Params, opt_state: optax.OptState, grads: Params, learning_rate: float
    ) -> tuple[Params, optax.OptState]:
        updates, opt_state = self._chain.update(grads, opt_state)
        params = jax.tree.map(lambda param, update: param - learning_rate * update, params, updates)
        return params, opt_state


def placeholder(shape: tuple[int, ...], dtype: DTypeLike) -> Any:
    """Stands for an array when compiling, and takes no memory."""
    return jax.ShapeDtypeStruct(shape, jax.dtypes.canonicalize_dtype(dtype))


def _checkpoint_key(path: tuple[Any, ...]) -> str:
    """Such as `learner.opt_state.adam.mu.actor.0.weights`."""
    names = [entry.key if isinstance(entry, jax.tree_util.DictKey) else entry.name for entry in path]
    return ".".join(["learner", *map(str, names)])


class _Learner(Protocol):
    @property
    def policy_params(self) -> Params: ...


Learner = TypeVar("Learner", bound=_Learner)


class DeepTrainer(Trainer, Generic[Learner]):
    """Trains in iterations of `agent.rollout` steps in each of `agent.envs` episodes.

    An iteration's random numbers follow from the seed and its number, so a checkpoint holds no generator.
    """

    # All that an update changes: named tuples and dicts of JAX arrays.
    _learner: Learner

    def __init__(self, agent: DeepAgent, env: BatchEnv, seed: int) -> None:
        self._config = agent
        self._env = env
        self._seed = seed
        self._compiled = False
        self._iteration = np.zeros((), np.int64)

    @abstractmethod
    def _iterate(self, rng: np.random.Generator) -> None:
        """Take `rollout` steps in each episode, and learn."""

    @abstractmethod
    def _compile(self) -> None:
        """Have JAX compile what `_iterate` calls, without running it."""

    @property
    def steps(self) -> int:
        return int(self._iteration) * self._config.envs * self._config.rollout

    @property
    def _learning_rate(self) -> float:
        decay = self._config.decay(self._schedule_steps(self._config))
        return self._config.learning_rate * decay

    def train(self, until: int) -> None:
        if not self._compiled:
            self._compile()
            self._compiled = True
        while self.steps < until:
            if not self._iteration:
                self._env.reset()
            rng = np.random.default_rng([self._seed, 1, int(self._iteration)])
            self._iterate(rng)
            self._iteration += 1

    def policy(self) -> Arrays:
        policy = {name: np.asarray(param) for name, param in self._learner.policy_params.items()}
        if not all(np.isfinite(param).all() for param in policy.values()):
            raise FloatingPointError("the network diverged; lower agent.learning_rate or agent.reward_scale")
        return policy

    def _live_arrays(self) -> Arrays:
        return self._env.state() | {"iteration": self._iteration}

    def checkpoint(self) -> Arrays:
        leaves = jax.tree_util.tree_leaves_with_path(self._learner)
        return super().checkpoint() | {_checkpoint_key(path): np.array(leaf) for path, leaf in leaves}

    def restore(self, checkpoint: Arrays) -> None:
        """What the checkpoint lacks keeps its initial value, so a new field breaks no stored run."""

        def restored(path: tuple[Any, ...], initial: jax.Array) -> jax.Array:
            return jnp.asarray(checkpoint.get(_checkpoint_key(path), initial))

        super().restore(checkpoint)
        self._learner = jax.tree_util.tree_map_with_path(restored, self._learner)

    def summary(self) -> Training:
        return self._env.summary()

    def history(self) -> Array:
        return self._env.history()
