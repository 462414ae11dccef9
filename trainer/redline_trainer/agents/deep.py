"""What DQN and PPO share: iterations that can pause, seeded one by one, and checkpoints of JAX's state."""

import json
import time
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
from redline.spec.workload import Spaces

# A network's arrays, named as `redline.networks` names them.
Params = dict[str, jax.Array]
# An iteration may run this far past the deadline, since checkpoints are smaller between iterations.
_GRACE_SECONDS = 0.25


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


def slices(rows: int, at_most: int) -> list[slice]:
    """As few as can be, and of one size but for the last."""
    count = -(-rows // at_most)
    size = -(-rows // count)
    return [slice(start, min(start + size, rows)) for start in range(0, rows, size)]


def slice_sizes(parts: list[slice]) -> set[int]:
    return {part.stop - part.start for part in parts}


@jax.jit
def _add_share(total: Params | None, grads: Params, share: float) -> Params:
    return {name: share * grad + (total[name] if total else 0) for name, grad in grads.items()}


def _with_prefix(prefix: str, arrays: Arrays) -> Arrays:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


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

    An iteration is a fixed list of parts, and can pause after any: its steps, and then its learning. That
    is one part if it is cheap, and otherwise one for each slice of each batch. Its random numbers follow
    from the seed and its number.
    """

    # All that an update changes: named tuples and dicts of JAX arrays.
    _learner: Learner

    def __init__(self, agent: DeepAgent, env: BatchEnv, seed: int) -> None:
        self._config = agent
        self._env = env
        self._seed = seed
        self._compiled = False
        self._iteration = np.zeros((), np.int64)
        spaces = Spaces(env.observations.shape[1:], env.observations.itemsize, env.masks.shape[1])
        self._workload = agent.workload(spaces)
        self._is_whole = self._workload.is_whole
        self._batch_slices = slices(agent.batch, self._workload.slice_rows)
        # The iteration under way: its parts done, its generator, its own arrays and its batch's gradient.
        self._part = 0
        self._rng = np.random.default_rng(seed)
        self._scratch: Arrays = {}
        self._grads: Params | None = None

    @abstractmethod
    def _act(self, step: int) -> None:
        """Take one of the `rollout` steps, in each episode."""

    @abstractmethod
    def _learn_whole(self) -> None:
        """All of an iteration's learning, in one call."""

    @abstractmethod
    def _learn_part(self, part: int) -> None:
        """One of the `_learning_parts`."""

    @abstractmethod
    def _compile(self) -> None:
        """Have JAX compile what an iteration calls, without running it."""

    @property
    def _learning_parts(self) -> int:
        return self._workload.updates * len(self._batch_slices)

    def _accumulate(self, grads: Params, rows: slice) -> Params | None:
        """Add a slice's gradient. After a batch's last slice, returns the batch's."""
        batch = self._config.batch
        if len(self._batch_slices) == 1:
            return grads
        total: Params = _add_share(self._grads, grads, (rows.stop - rows.start) / batch)
        self._grads = None if rows.stop == batch else total
        return total if rows.stop == batch else None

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
            self._do_part()
            if time.monotonic() >= self.deadline + (_GRACE_SECONDS if self._part else 0):
                return

    def _do_part(self) -> None:
        if not self._part:
            if not self._iteration:
                self._env.reset()
            self._rng = np.random.default_rng([self._seed, 1, int(self._iteration)])
        rollout = self._config.rollout
        if self._part < rollout:
            self._act(self._part)
        elif self._is_whole:
            self._learn_whole()
        else:
            self._learn_part(self._part - rollout)
            # JAX returns before it has computed, and would queue the whole iteration.
            jax.block_until_ready((self._learner, self._grads))
        self._part += 1
        if self._part == rollout + (1 if self._is_whole else self._learning_parts):
            self._part = 0
            self._scratch = {}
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
        arrays = super().checkpoint() | {_checkpoint_key(path): np.asarray(leaf) for path, leaf in leaves}
        if self._part:
            arrays |= {f"paused.scratch.{name}": array for name, array in self._scratch.items()}
            arrays |= {f"paused.grads.{name}": np.asarray(grad) for name, grad in (self._grads or {}).items()}
            arrays["paused.part"] = np.array(self._part)
            arrays["paused.rng"] = np.array(json.dumps(self._rng.bit_generator.state))
        return arrays

    def restore(self, checkpoint: Arrays) -> None:
        """What the checkpoint lacks keeps its initial value, so a new field breaks no stored run."""

        def restored(path: tuple[Any, ...], initial: jax.Array) -> jax.Array:
            return jnp.asarray(checkpoint.get(_checkpoint_key(path), initial))

        super().restore(checkpoint)
        self._learner = jax.tree_util.tree_map_with_path(restored, self._learner)
        self._part = int(checkpoint.get("paused.part", 0))
        scratch = _with_prefix("paused.scratch.", checkpoint)
        self._scratch = {name: array.copy() for name, array in scratch.items()}
        self._grads = jax.device_put(_with_prefix("paused.grads.", checkpoint)) or None
        if self._part:
            self._rng.bit_generator.state = json.loads(str(checkpoint["paused.rng"]))

    def summary(self) -> Training:
        return self._env.summary()

    def history(self) -> Array:
        return self._env.history()
