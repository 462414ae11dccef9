"""Checkpoints name each field, so that a new field breaks none."""

from collections.abc import Callable
from typing import Any

import numpy as np
import sqlalchemy as sa
from alembic import op

from redline.formats.arrays import Array, Arrays, pack, unpack

revision = "0003"
down_revision = "0002"

_RUNS = sa.table("runs", sa.column("id"), sa.column("spec", sa.JSON))
_CHECKPOINTS = sa.table("checkpoints", sa.column("run_id"), sa.column("data", sa.LargeBinary))


def name_learner_leaves(spec: dict[str, Any], arrays: Arrays) -> Arrays:
    """DQN and PPO numbered their JAX leaves `learned.N`, and a card run's rival `ppo/learned.N`.

    The order was: each network, Adam's count, its first moments, its second moments. Within each, the
    parameters were sorted by name. The spec has no settings of rivals, so the arrays tell the layout.
    """

    def layer_names(network: str, layers: int) -> list[str]:
        return [f"{network}.{layer}.{part}" for layer in range(layers) for part in ("biases", "weights")]

    def leaf_names(num_leaves: int, is_dqn: bool) -> list[str]:
        networks = ["target_params", "online_params"] if is_dqn else ["params"]
        num_params = (num_leaves - 1) // (len(networks) + 2)
        if is_dqn:
            params = layer_names("actor", num_params // 2)
        else:
            params = layer_names("actor", num_params // 4) + layer_names("critic", num_params // 4)
        # Layers have two arrays each, so an odd one is the softmax mark or the continuous actions' spread.
        if num_params % 2:
            params.append("actor.softmax" if is_dqn else "log_spread")
        return [
            *(f"{network}.{param}" for network in networks for param in params),
            "opt_state.adam.count",
            *(f"opt_state.adam.{moment}.{param}" for moment in ("mu", "nu") for param in params),
        ]

    new_keys = {}
    for prefix in ("", "dqn/", "ppo/"):
        num_leaves = sum(key.startswith(f"{prefix}learned.") for key in arrays)
        names = leaf_names(num_leaves, is_dqn=f"{prefix}replay.added" in arrays)
        if len(names) == num_leaves:
            for index, name in enumerate(names):
                new_keys[f"{prefix}learned.{index}"] = f"{prefix}learner.{name}"
    return {new_keys.get(key, key): array for key, array in arrays.items()}


def _nested(fields: dict[str, Any]) -> Array:
    """A record array, from its columns by name."""
    columns = {name: _nested(value) if isinstance(value, dict) else value for name, value in fields.items()}
    formats = [(name, column.dtype, column.shape[1:]) for name, column in columns.items()]
    records = np.empty(len(next(iter(columns.values()))), formats)
    for name, column in columns.items():
        records[name] = column
    return records


def _env_states(drives: Array) -> Array:
    """One record held the car, its episode and its counters."""
    car = {name: drives[name] for name in ("x", "y", "cos", "sin", "v", "w")}
    kept = "track cell direction along offset travelled furthest furthest_step seen_step last_w reward ending"
    episode = {name: drives[name] for name in kept.split()}
    episode |= {"total_reward": drives["episode_reward"], "steps": drives["episode_steps"]}
    fields = {name: drives[name] for name in ("delayed", "unbroken", "steps", "episodes", "random")}
    command = np.column_stack([drives["command_v"], drives["command_w"]])
    return _nested(
        fields | {"car": car, "episode": episode, "command": command, "sensor_memory": drives["sighted"]}
    )


def split_driving_records(spec: dict[str, Any], arrays: Arrays) -> Arrays:
    arrays = dict(arrays)
    if "genes" in arrays:
        # Evolution strategies' counts are the sums of their history.
        del arrays["drive"]
        names = {"genes": "params", "momentum": "adam.mu", "squares": "adam.nu", "generation": "adam.count"}
        return {names.get(key, key): array for key, array in arrays.items()}
    for old, new in (("drive", "state"), ("drives", "states")):
        if old in arrays:
            arrays[new] = _env_states(arrays.pop(old))
    if "mind" in arrays:
        mind = arrays.pop("mind")
        renamed = {
            "fallback_slot" if name == "adviser" else name: mind[name] for name in mind.dtype.names or ()
        }
        arrays["learner"] = _nested(renamed)
    return arrays


# Each takes a run's spec and its checkpoint, and passes on what is not its concern.
_REWRITES: list[Callable[[dict[str, Any], Arrays], Arrays]] = [name_learner_leaves, split_driving_records]


def _rewritten(spec: dict[str, Any], data: bytes) -> bytes | None:
    """None for a checkpoint that stays as it is."""
    try:
        arrays = unpack(data)
    except MemoryError:
        raise
    except Exception:
        # Damage raises errors of many kinds. It should fail that run when it resumes, and not the store.
        return None
    if "outcome" in arrays:
        return None
    for rewrite in _REWRITES:
        arrays = rewrite(spec, arrays)
    return pack(arrays)


def upgrade() -> None:
    connection = op.get_bind()
    run_ids = connection.scalars(sa.select(_CHECKPOINTS.c.run_id)).all()
    # One at a time, since a replay buffer can take hundreds of megabytes.
    for run_id in run_ids:
        of_run = _CHECKPOINTS.c.run_id == run_id
        spec = connection.execute(sa.select(_RUNS.c.spec).where(_RUNS.c.id == run_id)).scalar_one()
        data = connection.execute(sa.select(_CHECKPOINTS.c.data).where(of_run)).scalar_one()
        rewritten = _rewritten(spec, data)
        if rewritten is not None:
            connection.execute(sa.update(_CHECKPOINTS).where(of_run).values(data=rewritten))
