"""Working through runs on this machine's cores.

Workers are threads: compiled code releases the GIL, so they run in parallel, share one compilation,
and cannot outlive a killed command.
"""

import logging
import threading
from collections.abc import Generator, Iterator
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager

from redline.errors import UnavailableError
from redline.results import UNFINISHED, Progress
from redline_db import experiments
from redline_db.database import Database
from redline_lab.queue import leases
from redline_lab.queue.reconciler import keep_reconciling
from redline_trainer.runner.execution import take_runs

_POLL_SECONDS = 0.2
log = logging.getLogger(__name__)


def work_through(database: Database, experiment_id: str, jobs: int) -> Generator[Progress, None, None]:
    """Yield progress until the experiment ends. If closed early, its runs checkpoint and requeue."""
    stop = threading.Event()
    with ThreadPoolExecutor(jobs) as pool:
        try:
            workers: set[Future[None]] = set()
            while True:
                with database.writing() as connection:
                    leases.requeue_expired(connection)
                    progress = experiments.progress(connection, experiment_id)
                    ready = leases.count_queued(connection, jobs, experiment_id)
                yield progress
                if progress.state not in UNFINISHED:
                    return
                for _ in range(min(jobs - len(workers), ready)):
                    workers.add(pool.submit(take_runs, database, stop, experiment_id))
                if not workers:
                    # Another command has the last runs, or they wait for Gazebo.
                    stop.wait(_POLL_SECONDS)
                done, workers = wait(workers, _POLL_SECONDS, FIRST_EXCEPTION)
                for worker in done:
                    worker.result()
        finally:
            stop.set()


def _keep_working(database: Database, name: str, stop: threading.Event) -> None:
    while not stop.wait(_POLL_SECONDS):
        try:
            with database.reading() as connection:
                queued = leases.count_queued(connection, 1)
            if queued:
                take_runs(database, stop)
        except UnavailableError as error:
            log.warning("%s: %s", name, error)


@contextmanager
def standing_workers(database: Database, jobs: int) -> Iterator[None]:
    """Workers that take anyone's runs. On leaving, those under way checkpoint and requeue."""
    stop = threading.Event()
    names = [f"thread-{number + 1}" for number in range(jobs)]
    with ThreadPoolExecutor(jobs + 1) as pool:
        threads = [pool.submit(_keep_working, database, name, stop) for name in names]
        threads.append(pool.submit(keep_reconciling, database, {"worker": names}, stop))
        try:
            yield
        finally:
            stop.set()
        for thread in threads:
            thread.result()
