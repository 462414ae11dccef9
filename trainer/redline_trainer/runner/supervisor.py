"""Keeping workers in processes of their own, and ending one whose run will not stop by itself.

A run that ticks looks after its own lease and turn, so the store is asked only about a silent one.
"""

import logging
import multiprocessing
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import wait
from multiprocessing.sharedctypes import RawValue
from typing import Any, Self

from redline.errors import UnavailableError
from redline_db.database import Database
from redline_lab.queue import leases
from redline_lab.queue.leases import Claim, LeaseLostError
from redline_trainer.runner import heartbeat, worker_process
from redline_trainer.runner.slot import LOADING_SECONDS, Slot
from redline_trainer.runner.worker_process import Work

POLL_SECONDS = 0.2
# A longer gap means that the machine or the command was suspended, and the workers with it.
_LONGEST_POLL_SECONDS = 0.5
# The silence after which a run that should let go is killed.
_GRACE_SECONDS = 1.5
# macOS's system libraries do not survive a fork.
FORK = "fork" if sys.platform == "linux" else "spawn"
_ADVICE = "look for a loop that does not end"
log = logging.getLogger(__name__)


class Worker:
    def __init__(self, database: Database, work: Work, start_method: str) -> None:
        self._database = database
        self.slot: Slot = RawValue(Slot)
        self._claim: Claim | None = None
        self._ticks = 0
        self.is_over = False
        self._held_seconds = self._silent_seconds = 0.0
        context: Any = multiprocessing.get_context(start_method)
        self._reasons, reporter = context.Pipe(duplex=False)
        if start_method == "fork":
            # Neither SQLite's connections nor Postgres's may cross a fork.
            database.engine.dispose()
        arguments = (work, database.engine.url, self.slot, reporter.send)
        self.process = context.Process(target=worker_process.main, args=arguments)

    def start(self) -> None:
        # The child unblocks them once it has handlers of its own.
        before = signal.pthread_sigmask(signal.SIG_BLOCK, worker_process.SIGNALS)
        try:
            self.process.start()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)

    def _holding(self) -> Claim | None:
        attempt = self.slot.attempt
        return Claim(self.slot.run_id.decode(), attempt) if attempt else None

    def _kill(self) -> None:
        self.process.kill()
        self.process.join()
        self.is_over = True

    def _let_go(self, change: Callable[..., None], *arguments: str) -> None:
        """Kill it, and record what becomes of its run. If the store is away, the lease runs out."""
        self._kill()
        if claim := self._holding():
            with suppress(LeaseLostError, UnavailableError), self._database.writing() as connection:
                change(connection, claim, *arguments)

    def abandon(self) -> None:
        """Its run goes back to the queue, with its last checkpoint."""
        self._let_go(leases.release)

    def _bury(self, status: int) -> None:
        self.is_over = True
        if status == worker_process.STORE_UNAVAILABLE and self._reasons.poll():
            raise UnavailableError(self._reasons.recv())
        if status:
            cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            claim = self._holding()
            log.warning("a worker died (%s)%s", cause, f" in run {claim.run_id}" if claim else "")
            self._let_go(leases.lapse, leases.DIED)
            if status > 0 and not claim:
                raise UnavailableError(f"a worker cannot start: {cause}")

    def _end_if_stuck(self, claim: Claim) -> None:
        loading = self.slot.compiling or self.slot.has_simulator
        patience = LOADING_SECONDS if loading else self.slot.patience
        if self._silent_seconds >= patience:
            reason = f"it made no progress for {patience:.0f} s; {_ADVICE}"
            log.warning("run %s failed: %s", claim.run_id, reason)
            self._let_go(leases.fail, reason)
            return
        with suppress(UnavailableError):
            with self._database.reading() as connection:
                held = leases.is_held(connection, claim)
                turn_is_over = self._held_seconds >= heartbeat.TURN_SECONDS
                owed = turn_is_over and leases.others_are_owed(connection, claim, self.slot.has_simulator)
            if not held:
                self._kill()
            elif owed:
                self._let_go(leases.lapse, f"it had to be stopped in {leases.MAX_LAPSES} turns; {_ADVICE}")

    def poll(self, seconds: float) -> None:
        """`seconds` have passed since the last poll."""
        if self.process.exitcode is not None:
            self._bury(self.process.exitcode)
            return
        claim, ticks = self._holding(), self.slot.ticks
        self._held_seconds = self._held_seconds + seconds if claim == self._claim else 0.0
        silent = (claim, ticks) == (self._claim, self._ticks)
        self._silent_seconds = self._silent_seconds + seconds if silent else 0.0
        self._claim, self._ticks = claim, ticks
        if self._silent_seconds < _GRACE_SECONDS:
            return
        if self.slot.stop:
            self.abandon()
        elif claim:
            self._end_if_stuck(claim)


class Supervisor:
    """On leaving, runs under way checkpoint and requeue. A second Ctrl-C does not wait for that."""

    def __init__(self, database: Database, work: Work, start_method: str = FORK) -> None:
        self._new_worker = partial(Worker, database, work, start_method)
        self.workers: list[Worker] = []
        self._watched = time.monotonic()

    def start(self, count: int) -> None:
        for _ in range(count):
            # Listed first, so that a Ctrl-C during its start cannot leave it running unknown.
            self.workers.append(self._new_worker())
            try:
                self.workers[-1].start()
            finally:
                if self.workers[-1].process.pid is None:
                    self.workers.pop().slot.stop = True

    def watch(self) -> None:
        """Wait for a moment, or for a worker to end, and drop those that have ended or had to be ended."""
        ended = wait([worker.process.sentinel for worker in self.workers], POLL_SECONDS)
        seconds = min(time.monotonic() - self._watched, _LONGEST_POLL_SECONDS)
        self._watched = time.monotonic()
        for worker in self.workers.copy():
            if worker.process.sentinel in ended:
                worker.process.join()
            try:
                worker.poll(seconds)
            finally:
                if worker.is_over:
                    self.workers.remove(worker)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self.workers:
            worker.slot.stop = True
        self.workers = [worker for worker in self.workers if worker.process.pid]
        try:
            while self.workers:
                with suppress(UnavailableError):
                    self.watch()
        finally:
            for worker in self.workers:
                worker.abandon()
