"""Compiling a reward written in Python. This is the one place where Redline runs a user's code."""

import math
import traceback
from collections.abc import Callable
from typing import Any, NamedTuple

import numba

from redline.driving.world import RewardParams
from redline.errors import FieldError, RewardError
from redline.spec.reward_files import KEY, RewardFile


class Step(NamedTuple):
    """What `reward(step)` is given."""

    offset: float
    speed: float
    turn: float
    progress: float
    error: float
    steering_change: float


class _Compiled(NamedTuple):
    file: RewardFile
    function: Any
    entry: Any


# Never evicted, since a simulation holds only the address.
_compiled: dict[RewardFile, _Compiled] = {}


def _describe(error: BaseException, file: RewardFile) -> str:
    lines = [at.lineno for at in traceback.extract_tb(error.__traceback__) if at.filename == file.path]
    where = f"{file.name}, line {lines[-1]}," if lines else file.name
    if isinstance(error, SystemExit):
        return f"{where} called exit({error.code!r})"
    return f"{where} raised {traceback.format_exception_only(error)[-1].strip()}"


def _load(file: RewardFile) -> Callable[[Step], float]:
    module: dict[str, Any] = {"__name__": file.name.removesuffix(".py"), "__file__": file.path}
    try:
        exec(compile(file.source, file.path, "exec"), module)
    except SyntaxError as error:
        raise FieldError(KEY, f"{file.name}, line {error.lineno}: {error.msg}") from None
    except (Exception, SystemExit) as error:
        raise FieldError(KEY, _describe(error, file)) from None
    if not callable(module.get("reward")):
        raise FieldError(KEY, f"{file.name} should define `def reward(step)`")
    function: Callable[[Step], float] = getattr(module["reward"], "py_func", module["reward"])
    return function


def _compile(file: RewardFile) -> _Compiled:
    function = _load(file)

    def entry(
        offset: float, speed: float, turn: float, progress: float, error: float, change: float
    ) -> float:
        try:
            return float(reward(Step(offset, speed, turn, progress, error, change)))
        except Exception:
            return math.nan

    try:
        reward = numba.njit(error_model="numpy", boundscheck=True)(function)
        signature = numba.float64(*[numba.float64] * len(Step._fields))
        return _Compiled(file, reward, numba.cfunc(signature)(entry))
    except Exception as error:
        lines = (line for line in str(error).splitlines() if line.strip() and not line.startswith("Failed"))
        raise FieldError(KEY, f"{file.name} does not compile with numba: {next(lines, '')}") from None


def reward_address(file: RewardFile) -> int:
    """Where the compiled function is in this process. It must never be saved."""
    compiled = _compiled.get(file) or _compiled.setdefault(file, _compile(file))
    return int(compiled.entry.address)


def reward_failure(params: RewardParams) -> RewardError:
    """Compiled code loses an error's message and line, so the failed step is given to the function again."""
    file, reward, _ = next(
        each for each in list(_compiled.values()) if each.entry.address == params.own_reward
    )
    step = Step(*params.failed_step.tolist())
    try:
        reward.py_func(step)
        problem = f"{file.name} returned {reward(step)}, which is not a finite number"
    except (Exception, SystemExit) as error:
        problem = _describe(error, file)
    inputs = ", ".join(f"{name}={value:.6g}" for name, value in step._asdict().items())
    return RewardError(f"{problem}; step had {inputs}")
