"""Spending a run's budget in short slices, with checkpoints between them."""

import math
import time

from redline.kernels.timing import timing_compilation
from redline.learning.trainer import Trainer
from redline.spec.run import RunSpec
from redline_lab.queue.leases import RunProgress
from redline_trainer.runner.heartbeat import LeaseHeartbeat
from redline_trainer.runner.slot import STALL_SECONDS

_SLICE_SECONDS = 0.1
# How long past its budget in seconds a slice may go before its run is taken to be stuck.
_OVERRUN_SECONDS = 5.0


def budget_spent(spec: RunSpec, steps: int, seconds: float) -> float:
    return min(1.0, max(steps / spec.steps if spec.steps else 1.0, seconds / (spec.seconds or math.inf)))


def train(spec: RunSpec, trainer: Trainer, heartbeat: LeaseHeartbeat, share: float) -> None:
    """`share` is how much of the run's progress its training makes up."""
    seconds = heartbeat.progress.train_seconds
    spent = budget_spent(spec, heartbeat.progress.steps, seconds)
    # A `decay_steps` of the user's own stays in steps.
    by_clock = getattr(spec.agent, "decay_steps", None) == spec.budget_steps
    schedule_seconds = spec.seconds if spec.seconds and by_clock else math.inf
    trainer.clock = seconds / schedule_seconds
    # Compiling is not training, and must not use up a budget in seconds.
    with heartbeat.slot.compilation():
        trainer.train(trainer.steps)
    slice_steps = 16
    while spent < 1.0:
        heartbeat.pause(trainer.checkpoint)
        left = (spec.seconds or math.inf) - seconds
        heartbeat.slot.patience = min(STALL_SECONDS, left + _OVERRUN_SECONDS)
        began, before = time.monotonic(), trainer.steps
        trainer.deadline = began + min(2 * _SLICE_SECONDS, left)
        with timing_compilation() as compiling:
            trainer.train(min(before + slice_steps, spec.steps))
        took = time.monotonic() - began
        heartbeat.slot.patience = STALL_SECONDS
        seconds += took - compiling.seconds
        trainer.clock = seconds / schedule_seconds
        spent = min(1.0, max(trainer.spent, budget_spent(spec, trainer.steps, seconds)))
        heartbeat.progress = RunProgress(trainer.steps, round(seconds, 4), share * spent)
        next_slice = min(_SLICE_SECONDS, (spec.seconds or math.inf) - seconds)
        slice_steps = max(1, int((trainer.steps - before) * min(next_slice / max(took, 1e-6), 16)))
