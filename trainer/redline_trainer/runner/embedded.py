"""Working through runs on this machine's cores, for one command or for `redline serve`."""

import logging
import threading
import time
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

from redline.errors import UnavailableError
from redline.results import UNFINISHED, Progress
from redline_db import experiments, presence
from redline_db.database import Database
from redline_lab.queue import leases
from redline_lab.queue.reconciler import keep_reconciling
from redline_trainer.runner.execution import take_runs
from redline_trainer.runner.slot import Slot
from redline_trainer.runner.supervisor import POLL_SECONDS, Supervisor

log = logging.getLogger(__name__)


def work_through(database: Database, experiment_id: str, jobs: int) -> Generator[Progress, None, None]:
    """Yield progress until the experiment ends. If closed early, its runs checkpoint and requeue."""
    with Supervisor(database, partial(take_runs, experiment_id=experiment_id)) as supervisor:
        while True:
            with database.writing() as connection:
                leases.requeue_expired(connection)
                progress = experiments.progress(connection, experiment_id)
                ready = leases.count_queued(connection, jobs, experiment_id)
            yield progress
            if progress.state not in UNFINISHED:
                return
            supervisor.start(min(jobs - len(supervisor.workers), ready))
            supervisor.watch()


def _keep_working(database: Database, slot: Slot) -> None:
    while not slot.stop:
        try:
            with database.reading() as connection:
                queued = leases.count_queued(connection, 1)
            if queued:
                take_runs(database, slot)
        except UnavailableError as error:
            log.warning("%s", error)
        time.sleep(POLL_SECONDS)


def _keep_workers(database: Database, jobs: int, stop: threading.Event) -> None:
    # A fork would copy the locks that the API's threads hold.
    with Supervisor(database, _keep_working, "spawn") as supervisor:
        announced: list[str] = []
        due = 0.0
        while not stop.is_set():
            try:
                supervisor.start(jobs - len(supervisor.workers))
                names = [f"process-{worker.process.pid}" for worker in supervisor.workers]
                if names != announced or time.monotonic() >= due:
                    with database.writing() as connection:
                        presence.withdraw(connection, "worker", announced)
                        presence.announce_all(connection, {"worker": names})
                    announced, due = names, time.monotonic() + presence.EVERY_SECONDS
                supervisor.watch()
            except (UnavailableError, OSError) as error:
                log.warning("%s", error)
                stop.wait(presence.EVERY_SECONDS)
    with database.writing() as connection:
        presence.withdraw(connection, "worker", announced)


@contextmanager
def standing_workers(database: Database, jobs: int) -> Iterator[None]:
    """Workers that take anyone's runs. On leaving, those under way checkpoint and requeue."""
    stop = threading.Event()
    with ThreadPoolExecutor(2) as pool:
        threads = [
            pool.submit(_keep_workers, database, jobs, stop),
            pool.submit(keep_reconciling, database, {}, stop),
        ]
        try:
            yield
        finally:
            stop.set()
        for thread in threads:
            thread.result()
