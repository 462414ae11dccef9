"""Keeps the store true to what is alive, for a stack's scheduler and for `redline serve` alike.

Every step is safe to run twice, so any number of reconcilers may share a store.
"""

import logging
import threading
from collections.abc import Callable

from redline.errors import UnavailableError
from redline_db import presence
from redline_db.database import Database
from redline_lab.queue import leases
from redline_ros.graph import survey

log = logging.getLogger(__name__)


def reconcile(database: Database, services: dict[str, list[str]]) -> None:
    """Requeue the runs of silent workers, and record that `services`, names by kind, are alive."""
    with database.writing() as connection:
        for run_id in leases.requeue_expired(connection):
            log.warning("a run's worker went silent", extra={"run": run_id})
        presence.announce_all(connection, services)
        presence.forget_silent(connection)


def _watch_ros(database: Database, stop: threading.Event) -> None:
    while not stop.is_set():
        try:
            alive = survey()
            with database.writing() as connection:
                presence.announce_all(connection, alive)
        except Exception as error:
            log.warning("cannot record what ROS has: %s", error)
        stop.wait(presence.EVERY_SECONDS)


def keep_reconciling(
    database: Database,
    services: dict[str, list[str]],
    stop: threading.Event,
    *,
    every_seconds: float = presence.EVERY_SECONDS,
    after_each: Callable[[], None] = lambda: None,
) -> None:
    """`reconcile` until `stop` is set, through outages of the store, and record ROS's services too."""
    done = threading.Event()
    # In a thread of its own, because a dead node is slow to answer.
    ros_watcher = threading.Thread(target=_watch_ros, args=[database, done])
    ros_watcher.start()
    try:
        while not stop.is_set():
            try:
                reconcile(database, services)
                after_each()
            except UnavailableError as error:
                log.warning("%s", error)
            stop.wait(every_seconds)
    finally:
        done.set()
        ros_watcher.join()
