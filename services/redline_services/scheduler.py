"""The reconciler: `python -m redline_services.scheduler`. Every step is safe to run twice."""

import logging
import socket
import threading
import time

from redline.errors import UnavailableError
from redline.runtime.service import log_as_json, show_life
from redline_db import leases, presence
from redline_db.database import Database
from redline_db.settings import ServerSettings
from redline_lab.tickets import open_queue, top_up
from redline_ros.graph import survey

_TICK_SECONDS = 0.5
log = logging.getLogger(__name__)


def _reconcile(database: Database) -> None:
    with database.writing() as connection:
        for run_id in leases.requeue_expired(connection):
            log.warning("a run's worker went silent", extra={"run": run_id})
        presence.announce(connection, "scheduler", socket.gethostname())
        presence.forget_silent(connection)


def _watch_ros(database: Database) -> None:
    """In a thread of its own, because a dead node is slow to answer."""
    while True:
        try:
            alive = survey()
            with database.writing() as connection:
                presence.announce_all(connection, alive)
        except Exception as error:
            log.warning("cannot record what ROS has: %s", error)
        time.sleep(presence.EVERY_SECONDS)


def main() -> None:
    log_as_json()
    settings = ServerSettings()
    database, queue = settings.database(), open_queue(settings)
    threading.Thread(target=_watch_ros, args=[database], daemon=True).start()
    while True:
        try:
            _reconcile(database)
            top_up(database, queue)
            show_life()
        except UnavailableError as error:
            log.warning("%s", error)
        time.sleep(_TICK_SECONDS)


if __name__ == "__main__":
    main()
