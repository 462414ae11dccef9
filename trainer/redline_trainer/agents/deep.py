"""What DQN and PPO share: whole iterations, seeded one by one, and checkpoints of their JAX state."""

from abc import abstractmethod
from typing import Any

import jax
import numpy as np
import optax

from redline.formats.arrays import Array, Arrays
from redline.learning.batch_env import BatchEnv
from redline.learning.trainer import Trainer
from redline.results import Training
from redline.spec.agents import DeepAgent

Params = dict[str, Any]
ADAM = optax.scale_by_adam(eps=1e-5)


def descend(params: Params, moments: Any, gradients: Params, rate: Any, longest: float) -> tuple[Params, Any]:
    gradients, _ = optax.clip_by_global_norm(longest).update(gradients, optax.EmptyState())
    direction, moments = ADAM.update(gradients, moments)
    return jax.tree.map(lambda value, change: value - rate * change, params, direction), moments


def stand_in(shape: tuple[int, ...], like: Array | type) -> Any:
    """For compiling: a batch of that shape, of rows such as those of an array, or of a scalar type."""
    row = np.zeros((), like) if isinstance(like, type) else like[0]
    return jax.ShapeDtypeStruct((*shape, *row.shape), jax.dtypes.canonicalize_dtype(row.dtype))


class DeepTrainer(Trainer):
    # The network first, and then whatever else an update changes.
    _learned: tuple[Any, ...]

    def __init__(self, agent: DeepAgent, arena: BatchEnv, seed: int) -> None:
        self._settings, self._arena, self._seed = agent, arena, seed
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
        return int(self._iteration) * self._settings.envs * self._settings.rollout

    @property
    def _rate(self) -> np.float32:
        return np.float32(
            self._settings.learning_rate * self._settings.decay(self._schedule_steps(self._settings))
        )

    def train(self, until: int) -> None:
        if not self._compiled:
            self._compile()
            self._compiled = True
        while self.steps < until:
            if not self._iteration:
                self._arena.reset()
            self._iterate(np.random.default_rng([self._seed, 1, int(self._iteration)]))
            self._iteration += 1

    def policy(self) -> Arrays:
        policy = {name: np.asarray(value) for name, value in self._learned[0].items()}
        if not all(np.isfinite(value).all() for value in policy.values()):
            raise FloatingPointError("the network diverged; lower agent.learning_rate or agent.reward_scale")
        return policy

    def _live_arrays(self) -> Arrays:
        return self._arena.state() | {"iteration": self._iteration}

    def checkpoint(self) -> Arrays:
        leaves = {f"learned.{index}": leaf for index, leaf in enumerate(jax.tree.leaves(self._learned))}
        return super().checkpoint() | {name: np.array(leaf) for name, leaf in leaves.items()}

    def restore(self, checkpoint: Arrays) -> None:
        super().restore(checkpoint)
        shape: Any = jax.tree.structure(self._learned)
        leaves = [jax.numpy.asarray(checkpoint[f"learned.{index}"]) for index in range(shape.num_leaves)]
        self._learned = jax.tree.unflatten(shape, leaves)

    def summary(self) -> Training:
        return self._arena.summary()

    def history(self) -> Array:
        return self._arena.history()
