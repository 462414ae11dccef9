"""The RQ worker: `python -m redline_trainer.runner.worker`. Each ticket forks a process that takes runs."""

import gc
import logging
import socket
import threading
import time
from contextlib import suppress
from functools import partial
from typing import Any

from redis import RedisError
from rq import SimpleWorker
from rq.job import Job
from rq.queue import Queue
from rq.serializers import JSONSerializer

from redline.errors import UnavailableError
from redline.runtime.process import configure_process
from redline.runtime.service import log_as_json, show_life
from redline_db import presence
from redline_db.database import Database
from redline_lab.queue.tickets import open_queue
from redline_lab.server_settings import ServerSettings
from redline_trainer.runner.execution import take_runs
from redline_trainer.runner.supervisor import Supervisor
from redline_trainer.runner.warm import warm_up

# A fresh process this often gives memory back, at a cost shared among many short runs.
_TICKET_SECONDS = 60.0
# RQ waits for a message for this less 15 s, and beats between waits.
_WORKER_TTL = 17
log = logging.getLogger(__name__)


class Ticket(Job):
    def perform(self) -> None:
        """Whatever function the message names, it is never called."""


class RunWorker(SimpleWorker):
    # RQ would wait up to a minute before it tries Redis again.
    max_connection_wait_time = 2.0

    def __init__(self, queue: Queue, database: Database) -> None:
        connection = queue.connection
        super().__init__(
            [queue],
            connection=connection,
            serializer=JSONSerializer,
            job_class=Ticket,
            worker_ttl=_WORKER_TTL,
        )
        self._database = database
        self._announced = float("-inf")
        self._leaving = threading.Event()

    def _announce(self) -> None:
        if time.monotonic() - self._announced < presence.EVERY_SECONDS / 2:
            return
        self._announced = time.monotonic()
        try:
            with self._database.writing() as connection:
                presence.announce(connection, "worker", socket.gethostname())
            show_life()
        except UnavailableError as error:
            log.warning("%s", error)

    def withdraw(self) -> None:
        with suppress(UnavailableError), self._database.writing() as connection:
            presence.withdraw(connection, "worker", [socket.gethostname()])

    def heartbeat(self, *args: Any, **kwargs: Any) -> None:
        super().heartbeat(*args, **kwargs)
        self._announce()

    def execute_job(self, job: Job, queue: Queue) -> None:
        """The ticket is spent first, so that the runs go on whatever becomes of Redis."""
        with suppress(RedisError):
            super().execute_job(job, queue)
        try:
            with Supervisor(self._database, partial(take_runs, seconds=_TICKET_SECONDS)) as supervisor:
                supervisor.start(1)
                while supervisor.workers and not self._leaving.is_set():
                    supervisor.watch()
                    self._announce()
        except UnavailableError as error:
            log.warning("%s", error)

    def handle_warm_shutdown_request(self) -> None:
        """RQ would wait for the job's end. Have the run checkpoint and go back to the queue."""
        self._leaving.set()


def main() -> None:
    configure_process()
    log_as_json()
    warm_up()
    # The collector would otherwise make each fork copy the parent's heap.
    gc.freeze()
    settings = ServerSettings()
    worker = RunWorker(open_queue(settings, timeout=_WORKER_TTL), settings.database())
    try:
        worker.work(logging_level="WARNING")
    finally:
        worker.withdraw()


if __name__ == "__main__":
    main()
