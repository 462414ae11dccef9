"""Executing one claimed run: train in slices with checkpoints, time its laps, record the result."""

import logging
import math
import threading
import time
from contextlib import suppress

from sqlalchemy import ColumnElement

import redline
import redline_trainer
from redline.arrays import Arrays, fingerprint, pack, unpack
from redline.compiled import new_records
from redline.errors import UnavailableError
from redline.laps import Outing
from redline.policy import Policy
from redline.results import Lap, Training
from redline.sim.loop import FastSimulator
from redline.sim.state import EPISODES
from redline.spec.experiment import parse_run
from redline.spec.options import lap_requests
from redline.version import code_version
from redline_db import leases, runs, tracks
from redline_db.database import Database
from redline_db.leases import ANY_RUN, Effort, Lease, LeaseLostError, Outcome
from redline_trainer.agents.load import new_trainer
from redline_trainer.agents.trainer import Trainer
from redline_trainer.heartbeat import Heartbeat

_SLICE_SECONDS = 0.1
_CHECKPOINT_SECONDS = 2.0
# Large checkpoints are spaced out, to take at most this share of a run's time.
_CHECKPOINT_SHARE = 0.02
# How long a run trains before it makes way for a user with fewer runs going.
TURN_SECONDS = 30.0
log = logging.getLogger(__name__)


class _StoppedError(Exception):
    """The run goes back to the queue, because the process is stopping or its turn is over."""


class _Execution:
    def __init__(self, database: Database, lease: Lease, heartbeat: Heartbeat, stop: threading.Event) -> None:
        self._database, self._lease, self._heartbeat, self._stop = database, lease, heartbeat, stop
        self._spec = parse_run(lease.spec)
        self._simulator = FastSimulator()
        with database.reading() as connection:
            self._tracks = {name: tracks.by_hash(connection, sha256) for name, sha256 in lease.tracks.items()}
            self._checkpoint = leases.load_checkpoint(connection, lease)
            parent = self._spec.parent
            self._inherited = runs.policy(connection, runs.read(connection, parent)) if parent else {}

    def outcome(self) -> Outcome:
        trainer = new_trainer(self._spec, [self._tracks[self._spec.track]], self._simulator)
        if trainer:
            self._train(trainer)
        policy = trainer.policy() if trainer else self._inherited
        return Outcome(
            policy=pack(policy),
            policy_sha256=fingerprint(policy),
            code_version=code_version(redline, redline_trainer),
            training=trainer.summary() if trainer else Training(),
            history=pack({"history": trainer.history() if trainer else new_records(EPISODES, 0)}),
            laps=self._laps(policy, trainer),
        )

    def _train(self, trainer: Trainer) -> None:
        spec, seconds = self._spec, 0.0
        if self._checkpoint:
            seconds, data = self._checkpoint
            trainer.restore(unpack(data))
        elif self._inherited:
            trainer.adopt(self._inherited)
        self._report(trainer, seconds)
        # Compiling is not training, and must not use up a budget in seconds.
        trainer.train(trainer.steps)
        slice_steps = 16
        checkpoint_due = time.monotonic() + _CHECKPOINT_SECONDS
        turn_ends = time.monotonic() + TURN_SECONDS
        while self._heartbeat.effort.progress < 1.0:
            self._pause_if_asked(trainer)
            began = time.monotonic()
            trainer.train(min(trainer.steps + slice_steps, spec.steps))
            now = time.monotonic()
            seconds += now - began
            self._report(trainer, seconds)
            next_slice = min(_SLICE_SECONDS, (spec.seconds or float("inf")) - seconds)
            slice_steps = max(1, int(slice_steps * min(next_slice / max(now - began, 1e-6), 16)))
            if now >= checkpoint_due:
                self._save(trainer)
                checkpoint_due = now + max(_CHECKPOINT_SECONDS, (time.monotonic() - now) / _CHECKPOINT_SHARE)
                if now >= turn_ends:
                    self._give_way()

    def _give_way(self) -> None:
        with self._database.reading() as connection:
            if leases.others_are_owed(connection, self._lease):
                raise _StoppedError

    def _report(self, trainer: Trainer, seconds: float) -> None:
        spec = self._spec
        progress = max(trainer.steps / spec.steps, seconds / (spec.seconds or float("inf")))
        self._heartbeat.effort = Effort(trainer.steps, round(seconds, 4), min(progress, 1.0))

    def _save(self, trainer: Trainer) -> None:
        data = pack(trainer.checkpoint())
        with self._database.writing() as connection:
            leases.save_checkpoint(connection, self._lease, self._heartbeat.effort, data)

    def _pause_if_asked(self, trainer: Trainer | None) -> None:
        self._heartbeat.check()
        if self._stop.is_set():
            if trainer:
                self._save(trainer)
            raise _StoppedError

    def _laps(self, policy: Arrays, trainer: Trainer | None) -> list[Lap]:
        laps = []
        for request in lap_requests(self._spec.evaluate):
            self._pause_if_asked(trainer)
            outing = Outing(Policy(self._spec, policy), self._tracks[request.track], request)
            laps += outing.time_laps(outing.best_attempt(self._simulator))
        return laps


def execute(database: Database, lease: Lease, stop: threading.Event) -> None:
    """Take a run to its end, or back to the queue once `stop` is set."""
    with suppress(LeaseLostError):
        try:
            with Heartbeat(database, lease) as heartbeat:
                outcome = _Execution(database, lease, heartbeat, stop).outcome()
            with database.writing() as connection:
                leases.finish(connection, lease, heartbeat.effort, outcome)
            log.info("run succeeded", extra={"run": lease.run_id, "attempt": lease.attempt})
        except _StoppedError:
            with database.writing() as connection:
                leases.release(connection, lease)
        except (LeaseLostError, UnavailableError):
            # Neither is the run's fault. It stays as the store last knew it, to be taken up again.
            raise
        except Exception as error:
            log.exception("run %s failed", lease.run_id)
            with database.writing() as connection:
                leases.fail(connection, lease, f"{type(error).__name__}: {error}"[:2000])


def take_runs(
    database: Database, stop: threading.Event, among: ColumnElement[bool] = ANY_RUN, seconds: float = math.inf
) -> None:
    """Execute queued runs until there are none, or until one ends after `seconds`."""
    deadline = time.monotonic() + seconds
    while not stop.is_set() and time.monotonic() < deadline:
        with database.writing() as connection:
            lease = leases.claim(connection, among)
        if lease is None:
            return
        execute(database, lease, stop)
