"""Executing runs in threads of the test's own process, which has its kernels loaded and can be patched."""

from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from time import sleep

from redline.results import UNFINISHED
from redline_db import experiments
from redline_lab.queue import leases
from redline_trainer.runner.execution import take_runs
from redline_trainer.runner.slot import Slot


def work_through(database, experiment_id, jobs):
    slot = Slot()
    workers = set()
    with ThreadPoolExecutor(jobs) as pool:
        try:
            while True:
                with database.writing() as connection:
                    leases.requeue_expired(connection)
                    progress = experiments.progress(connection, experiment_id)
                yield progress
                if progress.state not in UNFINISHED:
                    return
                sleep(0.02)
                workers |= {
                    pool.submit(take_runs, database, slot, experiment_id) for _ in range(jobs - len(workers))
                }
                done, workers = wait(workers, 0.2, FIRST_EXCEPTION)
                for worker in done:
                    worker.result()
        finally:
            slot.stop = True
