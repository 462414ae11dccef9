"""Executing a claimed run: train it, time its laps, and record the result."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import redline
import redline_trainer.agents
from redline.driving.spec import DrivingSpec
from redline.errors import SimulatorBusyError, SimulatorLostError, UnavailableError, UserError
from redline.formats.arrays import Arrays, unpack
from redline.learning.policy import Policy
from redline.results import Training
from redline.runtime.version import code_version
from redline.spec.experiment import parse_run
from redline.spec.run import RunSpec
from redline.tasks import TASKS
from redline_db import references
from redline_db.database import Database
from redline_db.outcome import Outcome
from redline_lab.queue import checkpoints, leases
from redline_lab.queue.leases import Lease, LeaseLostError, RunProgress
from redline_lab.stored_references import StoredReferences
from redline_trainer.runner.heartbeat import LeaseHeartbeat, StoppedError
from redline_trainer.runner.slot import Slot
from redline_trainer.runner.training import budget_spent, train

# Of the progress of a run that learns. Its laps or matches are the rest.
_TRAINING_SHARE = 0.8
log = logging.getLogger(__name__)


def _learn(spec: RunSpec, checkpoint: Arrays, stored: StoredReferences, heartbeat: LeaseHeartbeat) -> Outcome:
    version = code_version(redline, redline_trainer)
    inherited = stored.policy(references.PARENT).arrays if spec.parent and not checkpoint else {}
    if not spec.learns:
        return Outcome.of(inherited, Training(), version)
    with heartbeat.slot.compilation():
        trainer, simulator = TASKS[spec.task].trainer(spec, stored, heartbeat.simulators)
        if checkpoint:
            trainer.restore(checkpoint)
            # It may be as large as the trainer itself.
            checkpoint.clear()
        elif inherited:
            trainer.load_policy(inherited)
    train(spec, trainer, heartbeat, _TRAINING_SHARE)
    training = trainer.summary().model_copy(update=simulator.pace if simulator else {})
    return Outcome.of(trainer.policy(), training, version, trainer.history())


def _evaluate(spec: RunSpec, outcome: Outcome, stored: StoredReferences, heartbeat: LeaseHeartbeat) -> None:
    trained = _TRAINING_SHARE if spec.learns and spec.steps else 0.0
    policy = Policy(spec, unpack(outcome.policy))
    for done in TASKS[spec.task].evaluate(policy, outcome, stored, heartbeat.simulators):
        heartbeat.progress = replace(heartbeat.progress, progress=trained + (1 - trained) * done)
        heartbeat.pause(outcome.as_checkpoint)
    heartbeat.progress = replace(heartbeat.progress, progress=1.0)


def _outcome(database: Database, lease: Lease, heartbeat: LeaseHeartbeat) -> Outcome:
    spec = parse_run(lease.spec)
    stored = StoredReferences(database, lease.run_id, spec, lease.tracks)
    steps, seconds, checkpoint = checkpoints.load(database, lease, heartbeat.tick)
    spent = budget_spent(spec, steps, seconds) if steps else 0.0
    heartbeat.progress = RunProgress(steps, seconds, _TRAINING_SHARE * spent)
    outcome = Outcome.in_checkpoint(checkpoint)
    if outcome is None:
        outcome = _learn(spec, checkpoint, stored, heartbeat)
        # The run may have to wait for Gazebo, and must not train again each time.
        if isinstance(spec, DrivingSpec) and spec.evaluate.simulator != "fast":
            heartbeat.save(outcome.as_checkpoint)
    _evaluate(spec, outcome, stored, heartbeat)
    return outcome


def execute(database: Database, lease: Lease, slot: Slot) -> None:
    """Take a run to its end, or back to the queue once its turn is over or the slot says to stop."""
    facts = {"run": lease.run_id, "attempt": lease.attempt}
    heartbeat = LeaseHeartbeat(database, lease, slot)

    def end(change: Callable[..., None], *arguments: Any) -> None:
        with database.writing() as connection:
            change(connection, lease, *arguments)
            if heartbeat.simulators.was_leased:
                leases.hand_over_simulator(connection, lease)

    with slot.holding(lease.run_id, lease.attempt), suppress(LeaseLostError):
        try:
            with heartbeat:
                outcome = _outcome(database, lease, heartbeat)
            end(leases.finish, heartbeat.progress, outcome)
            log.info("run succeeded", extra=facts)
        except StoppedError:
            end(leases.release)
        except SimulatorBusyError:
            end(leases.defer, None)
        except SimulatorLostError as error:
            log.warning("run %s waits: %s", lease.run_id, error, extra=facts)
            end(leases.defer, str(error))
        except LeaseLostError:
            raise
        except UnavailableError:
            # A full disk is not the run's fault, and lapsed leases would fail it in the end.
            with suppress(UnavailableError):
                end(leases.release)
            raise
        except UserError as error:
            log.warning("run %s failed: %s", lease.run_id, error, extra=facts)
            end(leases.fail, str(error)[:2000])
        except Exception as error:
            log.exception("run %s failed", lease.run_id, extra=facts)
            end(leases.fail, f"{type(error).__name__}: {error}"[:2000])


def take_runs(
    database: Database, slot: Slot, experiment_id: str | None = None, seconds: float = math.inf
) -> None:
    """Execute queued runs until there are none, or until one ends after `seconds`."""
    deadline = time.monotonic() + seconds
    while not slot.stop and time.monotonic() < deadline:
        with database.writing() as connection:
            lease = leases.claim(connection, experiment_id)
        if lease is None:
            return
        execute(database, lease, slot)
