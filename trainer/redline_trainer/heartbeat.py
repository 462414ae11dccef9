"""Keeping a lease alive while a run works."""

import logging
import threading
from typing import Self

from redline.errors import UnavailableError
from redline_db import leases
from redline_db.database import Database
from redline_db.leases import Effort, Lease, LeaseLostError

_BEAT_SECONDS = 0.5
log = logging.getLogger(__name__)


class Heartbeat:
    """Renews from a thread, so that a long compilation or lap does not look like a dead worker."""

    def __init__(self, database: Database, lease: Lease) -> None:
        self.effort = Effort()
        self._database = database
        self._lease = lease
        self._lost: LeaseLostError | None = None
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._beat, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()

    def check(self) -> None:
        if self._lost:
            raise self._lost

    def _beat(self) -> None:
        while not self._lost and not self._done.wait(_BEAT_SECONDS):
            try:
                with self._database.writing() as connection:
                    leases.renew(connection, self._lease, self.effort)
            except LeaseLostError as error:
                self._lost = error
            except UnavailableError as error:
                log.warning("could not renew the lease on %s: %s", self._lease.run_id, error)
