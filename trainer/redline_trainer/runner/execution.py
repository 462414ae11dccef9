"""Executing a claimed run: train it, time its laps, and record the result."""

import logging
import math
import threading
import time
from contextlib import suppress

import redline
import redline_trainer.agents
from redline.driving.simulators import Simulators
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
from redline_lab.queue.leases import Lease, LeaseLostError
from redline_lab.stored_references import StoredReferences
from redline_trainer.runner.heartbeat import LeaseHeartbeat, StoppedError
from redline_trainer.runner.training import progress_of, train

_SAVE_SECONDS = 2.0
log = logging.getLogger(__name__)


def _learn(
    spec: RunSpec,
    checkpoint: Arrays,
    stored: StoredReferences,
    simulators: Simulators,
    heartbeat: LeaseHeartbeat,
) -> Outcome:
    version = code_version(redline, redline_trainer)
    inherited = stored.policy(references.PARENT).arrays if spec.parent and not checkpoint else {}
    if not spec.learns:
        return Outcome.of(inherited, Training(), version)
    trainer, simulator = TASKS[spec.task].trainer(spec, stored, simulators)
    if checkpoint:
        trainer.restore(checkpoint)
    elif inherited:
        trainer.load_policy(inherited)
    train(spec, trainer, heartbeat)
    training = trainer.summary().model_copy(update=simulator.pace if simulator else {})
    return Outcome.of(trainer.policy(), training, version, trainer.history())


def _outcome(database: Database, lease: Lease, heartbeat: LeaseHeartbeat, simulators: Simulators) -> Outcome:
    spec = parse_run(lease.spec)
    stored = StoredReferences(database, lease.run_id, spec, lease.tracks)
    steps, seconds, checkpoint = checkpoints.load(database, lease, lambda: None)
    heartbeat.progress = progress_of(spec, steps, seconds)
    saved = Outcome.in_checkpoint(checkpoint)
    outcome = saved or _learn(spec, checkpoint, stored, simulators, heartbeat)
    in_gazebo = isinstance(spec, DrivingSpec) and spec.evaluate.simulator != "fast"
    save_due = time.monotonic() + (0.0 if in_gazebo and not saved else _SAVE_SECONDS)
    for _ in TASKS[spec.task].evaluate(Policy(spec, unpack(outcome.policy)), outcome, stored, simulators):
        if heartbeat.stopping or time.monotonic() >= save_due:
            heartbeat.save(outcome.as_checkpoint())
            save_due = time.monotonic() + _SAVE_SECONDS
        heartbeat.check()
    return outcome


def execute(database: Database, lease: Lease, stop: threading.Event) -> None:
    """Take a run to its end, or back to the queue once `stop` is set."""
    facts = {"run": lease.run_id, "attempt": lease.attempt}
    with suppress(LeaseLostError):
        try:
            with (
                LeaseHeartbeat(database, lease, stop) as heartbeat,
                Simulators(heartbeat.check) as simulators,
            ):
                outcome = _outcome(database, lease, heartbeat, simulators)
            with database.writing() as connection:
                leases.finish(connection, lease, heartbeat.progress, outcome)
            log.info("run succeeded", extra=facts)
        except StoppedError:
            with database.writing() as connection:
                leases.release(connection, lease)
        except SimulatorBusyError:
            with database.writing() as connection:
                leases.defer(connection, lease, None)
        except SimulatorLostError as error:
            log.warning("run %s waits: %s", lease.run_id, error, extra=facts)
            with database.writing() as connection:
                leases.defer(connection, lease, str(error))
        except LeaseLostError:
            raise
        except UnavailableError:
            # A full disk is not the run's fault, and lapsed leases would fail it in the end.
            with suppress(UnavailableError), database.writing() as connection:
                leases.release(connection, lease)
            raise
        except UserError as error:
            log.warning("run %s failed: %s", lease.run_id, error, extra=facts)
            with database.writing() as connection:
                leases.fail(connection, lease, str(error)[:2000])
        except Exception as error:
            log.exception("run %s failed", lease.run_id, extra=facts)
            with database.writing() as connection:
                leases.fail(connection, lease, f"{type(error).__name__}: {error}"[:2000])


def take_runs(
    database: Database, stop: threading.Event, experiment_id: str | None = None, seconds: float = math.inf
) -> None:
    """Execute queued runs until there are none, or until one ends after `seconds`."""
    deadline = time.monotonic() + seconds
    while not stop.is_set() and time.monotonic() < deadline:
        with database.writing() as connection:
            lease = leases.claim(connection, experiment_id)
        if lease is None:
            return
        execute(database, lease, stop)
