"""The RQ worker: `python -m redline_trainer.runner.worker`. Each ticket forks a process that takes runs."""

import gc
import logging
import os
import signal
import socket
import threading
import time
from contextlib import suppress
from functools import cache
from typing import Any

from rq import Worker
from rq.job import Job
from rq.serializers import JSONSerializer

from redline.errors import UnavailableError
from redline.runtime.process import configure_process
from redline.runtime.service import log_as_json, show_life
from redline_db import presence
from redline_db.database import Database
from redline_lab.queue.tickets import open_queue
from redline_lab.server_settings import ServerSettings
from redline_trainer.runner.execution import take_runs
from redline_trainer.runner.warm import warm_up

# A fresh process this often gives memory back, at a cost shared among many short runs.
_TICKET_SECONDS = 60.0
# RQ waits for a message for this less 15 s, and beats between waits.
_WORKER_TTL = 20
_BEAT_SECONDS = 5
_stop = threading.Event()
log = logging.getLogger(__name__)


@cache
def _database() -> Database:
    return ServerSettings().database()


class Ticket(Job):
    def perform(self) -> None:
        """Whatever function the message names, nothing but this is called."""
        # The parent's connections must be neither used nor closed here.
        _database().engine.dispose(close=False)
        take_runs(_database(), _stop, seconds=_TICKET_SECONDS)


class RunWorker(Worker):
    # RQ would wait up to a minute before it tries Redis again.
    max_connection_wait_time = 2.0
    _announced = float("-inf")

    def heartbeat(self, *args: Any, **kwargs: Any) -> None:
        super().heartbeat(*args, **kwargs)
        if self.is_horse or time.monotonic() - self._announced < presence.EVERY_SECONDS:
            return
        self._announced = time.monotonic()
        try:
            with _database().writing() as connection:
                presence.announce(connection, "worker", socket.gethostname())
            show_life()
        except UnavailableError as error:
            log.warning("%s", error)

    def setup_work_horse_signals(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: _stop.set())

    def handle_warm_shutdown_request(self) -> None:
        """RQ would wait for the job's end. Have the run checkpoint and go back to the queue."""
        _stop.set()
        if self.horse_pid:
            with suppress(ProcessLookupError):
                os.kill(self.horse_pid, signal.SIGTERM)


def main() -> None:
    configure_process()
    log_as_json()
    warm_up()
    # The collector would otherwise make each fork copy the parent's heap.
    gc.freeze()
    queue = open_queue(ServerSettings(), timeout=_WORKER_TTL)
    worker = RunWorker(
        [queue],
        connection=queue.connection,
        serializer=JSONSerializer,
        job_class=Ticket,
        worker_ttl=_WORKER_TTL,
        job_monitoring_interval=_BEAT_SECONDS,
    )
    try:
        worker.work(logging_level="WARNING")
    finally:
        # RQ gives up when Redis is down at a heartbeat, and would leave the run's process behind.
        worker.handle_warm_shutdown_request()
        if worker.horse_pid:
            worker.wait_for_horse()


if __name__ == "__main__":
    main()
