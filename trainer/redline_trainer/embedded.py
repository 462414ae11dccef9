"""Working through one experiment on this machine's cores.

Workers are threads: compiled code releases the GIL, so they run in parallel, share one compilation,
and cannot outlive a killed command.
"""

import threading
from collections.abc import Generator
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait

from redline.results import UNFINISHED, Progress
from redline_db import experiments, leases
from redline_db.database import Database
from redline_db.models import RunRow
from redline_trainer.execution import execute

_POLL_SECONDS = 0.2


def _drain(database: Database, experiment_id: str, stop: threading.Event) -> None:
    while not stop.is_set():
        with database.writing() as connection:
            lease = leases.claim(connection, RunRow.experiment_id == experiment_id)
        if lease is None:
            return
        execute(database, lease, stop)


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
                yield progress
                if progress.state not in UNFINISHED:
                    return
                wanted = min(jobs - len(workers), progress.counts.get("queued", 0))
                workers |= {pool.submit(_drain, database, experiment_id, stop) for _ in range(wanted)}
                if not workers:
                    # Another command is working on the last runs.
                    stop.wait(_POLL_SECONDS)
                done, workers = wait(workers, _POLL_SECONDS, FIRST_EXCEPTION)
                for worker in done:
                    worker.result()
        finally:
            stop.set()
