"""Compiling a reward written in Python. This is the one place where Redline runs a user's code."""

import math
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numba

from redline.errors import FieldError
from redline.reward_files import KEY, operators_file, read_source
from redline.sim.state import World
from redline.spec.driving import DrivingSpec


class Step(NamedTuple):
    """What `reward(step)` is given."""

    offset: float
    speed: float
    turn: float
    progress: float
    error: float
    steering_change: float


# Never evicted, since a simulation holds only the address.
@lru_cache(maxsize=None)  # noqa: UP033
def _compile(source: bytes, path: Path) -> Any:
    module: dict[str, Any] = {"__name__": path.stem, "__file__": str(path)}
    exec(compile(source, path, "exec"), module)
    if not callable(module.get("reward")):
        raise ValueError("it should define `def reward(step)`")
    reward = numba.njit(error_model="numpy")(getattr(module["reward"], "py_func", module["reward"]))

    def entry(
        offset: float, speed: float, turn: float, progress: float, error: float, change: float
    ) -> float:
        try:
            return float(reward(Step(offset, speed, turn, progress, error, change)))
        except Exception:
            return math.nan

    return numba.cfunc(numba.float64(*[numba.float64] * len(Step._fields)))(entry)


def reward_address(spec: DrivingSpec) -> int:
    name = spec.reward.python
    if name is None or not spec.steps:
        return 0
    path = Path(name) if Path(name).is_absolute() else operators_file(name)
    source, sha256 = read_source(path)
    if sha256 != spec.reward.python_sha256:
        raise FieldError(KEY, f"{path.name} has changed since the run was submitted")
    try:
        return int(_compile(source, path).address)
    except Exception as error:
        lines = [
            line for line in str(error).splitlines() if line.strip() and not line.startswith("Failed in")
        ]
        raise FieldError(KEY, f"{path.name} does not compile with numba: {' '.join(lines[:1])}") from None


def with_own_reward(world: World, spec: DrivingSpec) -> World:
    world.rules.own_reward = reward_address(spec)
    return world
