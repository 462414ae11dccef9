"""A worker's hold on one run: its heartbeat, its checkpoints, and knowing when to let go."""

import logging
import threading
import time
from typing import Self

from redline.errors import UnavailableError
from redline.formats.arrays import Arrays
from redline_db.database import Database
from redline_lab.queue import checkpoints, leases
from redline_lab.queue.leases import Lease, LeaseLostError, TrainingProgress

_BEAT_SECONDS = 0.5
# How long a run works before it makes way for a user with fewer runs going.
TURN_SECONDS = 30.0
log = logging.getLogger(__name__)


class StoppedError(Exception):
    """The run goes back to the queue, because the process is stopping or its turn is over."""


class LeaseHeartbeat:
    """Renews from a thread, so that a long compilation or lap does not look like a dead worker."""

    def __init__(self, database: Database, lease: Lease, stop: threading.Event) -> None:
        self.progress = TrainingProgress()
        self._database = database
        self._lease = lease
        self._stop = stop
        self._turn_ends = time.monotonic() + TURN_SECONDS
        self._lost: LeaseLostError | None = None
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._beat, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()

    @property
    def stopping(self) -> bool:
        return self._stop.is_set()

    def check(self) -> None:
        if self._lost:
            raise self._lost
        if self.stopping:
            raise StoppedError

    def save(self, checkpoint: Arrays) -> None:
        """With its work safe, this is where a run whose turn is over lets go."""
        checkpoints.save(self._database, self._lease, self.progress, checkpoint, lambda: None)
        with self._database.reading() as connection:
            owed = time.monotonic() >= self._turn_ends and leases.others_are_owed(connection, self._lease)
        if owed:
            raise StoppedError

    def _beat(self) -> None:
        while not self._lost and not self._done.wait(_BEAT_SECONDS):
            try:
                with self._database.writing() as connection:
                    leases.renew(connection, self._lease, self.progress)
            except LeaseLostError as error:
                self._lost = error
            except UnavailableError as error:
                log.warning("could not renew the lease on %s: %s", self._lease.run_id, error)
