"""A worker's hold on one run: its heartbeat, its checkpoints, and knowing when to let go."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Self

from redline.driving.simulators import Simulators
from redline.errors import UnavailableError
from redline.formats.arrays import Arrays
from redline_db.database import Database
from redline_lab.queue import checkpoints, leases
from redline_lab.queue.leases import Lease, LeaseLostError, RunProgress
from redline_trainer.runner.slot import Slot

_BEAT_SECONDS = 0.5
# How long a run works before it makes way for a user with fewer runs going.
TURN_SECONDS = 30.0
CHECKPOINT_SECONDS = 2.0
# Large checkpoints are spaced out, to take at most this share of a run's time.
_CHECKPOINT_SHARE = 0.02
log = logging.getLogger(__name__)


class StoppedError(Exception):
    """The run goes back to the queue, because the process is stopping or its turn is over."""


class LeaseHeartbeat:
    """Renews from a thread, so that a long compilation or lap does not look like a dead worker."""

    def __init__(self, database: Database, lease: Lease, slot: Slot) -> None:
        self.progress = RunProgress()
        self.slot = slot
        self.simulators = Simulators(self.tick)
        self._database = database
        self._lease = lease
        self._began = time.monotonic()
        self._checkpoint_due = self._began + CHECKPOINT_SECONDS
        self._checkpoint_seconds = 0.0
        self._others_are_owed = False
        self._lost: LeaseLostError | None = None
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._beat, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.simulators.close()
        finally:
            self._done.set()
            self._thread.join()

    def tick(self) -> None:
        """Show progress, in work that is worth finishing unless the run is no longer ours."""
        self.slot.tick()
        if self._lost:
            raise self._lost

    def pause(self, checkpoint: Callable[[], Arrays]) -> None:
        """Between two slices of work: save if that is due, and let go if the run must."""
        self.tick()
        leaving = self.slot.stop or self._others_are_owed
        if leaving or time.monotonic() >= self._checkpoint_due:
            self.save(checkpoint)
        if leaving:
            raise StoppedError

    def save(self, checkpoint: Callable[[], Arrays]) -> None:
        began = time.monotonic()
        checkpoints.save(self._database, self._lease, self.progress, checkpoint(), self.tick)
        now = time.monotonic()
        self._checkpoint_seconds = now - began
        self._checkpoint_due = now + max(CHECKPOINT_SECONDS, self._checkpoint_seconds / _CHECKPOINT_SHARE)

    def _turn_is_over(self) -> bool:
        """A turn includes the checkpoint that ends it, but at least half of it is for work."""
        return time.monotonic() - self._began >= max(
            TURN_SECONDS - self._checkpoint_seconds, TURN_SECONDS / 2
        )

    def _beat(self) -> None:
        while not self._lost and not self._done.wait(_BEAT_SECONDS):
            self.slot.has_simulator = self.simulators.is_leased
            try:
                with self._database.writing() as connection:
                    leases.renew(connection, self._lease, self.progress)
                    if self._turn_is_over():
                        owed = leases.others_are_owed(connection, self._lease, self.slot.has_simulator)
                        self._others_are_owed |= owed
            except LeaseLostError as error:
                self._lost = error
            except UnavailableError as error:
                log.warning("could not renew the lease on %s: %s", self._lease.run_id, error)
