"""Spending a run's budget in short slices, with checkpoints between them."""

import math
import time

from redline.kernels.timing import timing_compilation
from redline.learning.trainer import Trainer
from redline.spec.run import RunSpec
from redline_lab.queue.leases import TrainingProgress
from redline_trainer.runner.heartbeat import LeaseHeartbeat, StoppedError

_SLICE_SECONDS = 0.1
_CHECKPOINT_SECONDS = 2.0
# Large checkpoints are spaced out, to take at most this share of a run's time.
_CHECKPOINT_SHARE = 0.02


def progress_of(spec: RunSpec, steps: int, seconds: float, spent: float = 0.0) -> TrainingProgress:
    progress = max(spent, steps / spec.steps if spec.steps else 1.0, seconds / (spec.seconds or math.inf))
    return TrainingProgress(steps, round(seconds, 4), min(progress, 1.0))


def train(spec: RunSpec, trainer: Trainer, heartbeat: LeaseHeartbeat) -> None:
    seconds = heartbeat.progress.train_seconds
    # A `decay_steps` of the user's own stays in steps.
    by_clock = getattr(spec.agent, "decay_steps", None) == spec.budget_steps
    schedule_seconds = spec.seconds if spec.seconds and by_clock else math.inf
    trainer.clock = seconds / schedule_seconds
    # Compiling is not training, and must not use up a budget in seconds.
    trainer.train(trainer.steps)
    slice_steps = 16
    checkpoint_due = time.monotonic() + _CHECKPOINT_SECONDS
    while heartbeat.progress.progress < 1.0:
        try:
            heartbeat.check()
        except StoppedError:
            heartbeat.save(trainer.checkpoint())
            raise
        began, before = time.monotonic(), trainer.steps
        with timing_compilation() as compiling:
            trainer.train(min(before + slice_steps, spec.steps))
        now = time.monotonic()
        seconds += now - began - compiling.seconds
        trainer.clock = seconds / schedule_seconds
        heartbeat.progress = progress_of(spec, trainer.steps, seconds, trainer.spent)
        next_slice = min(_SLICE_SECONDS, (spec.seconds or math.inf) - seconds)
        slice_steps = max(1, int((trainer.steps - before) * min(next_slice / max(now - began, 1e-6), 16)))
        if now >= checkpoint_due:
            heartbeat.save(trainer.checkpoint())
            checkpoint_due = now + max(_CHECKPOINT_SECONDS, (time.monotonic() - now) / _CHECKPOINT_SHARE)
