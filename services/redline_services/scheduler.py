"""The stack's reconciler, which also wakes its workers: `python -m redline_services.scheduler`."""

import socket
import threading

from redline.runtime.service import log_as_json, show_life
from redline_lab.queue.reconciler import keep_reconciling
from redline_lab.queue.tickets import open_queue, top_up
from redline_lab.server_settings import ServerSettings

_TICK_SECONDS = 0.5


def main() -> None:
    log_as_json()
    settings = ServerSettings()
    database = settings.database()
    queue = open_queue(settings)

    def wake_workers() -> None:
        top_up(database, queue)
        show_life()

    services = {"scheduler": [socket.gethostname()]}
    never = threading.Event()
    keep_reconciling(database, services, never, every_seconds=_TICK_SECONDS, after_each=wake_workers)


if __name__ == "__main__":
    main()
