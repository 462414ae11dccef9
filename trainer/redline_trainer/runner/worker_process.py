"""What runs in a worker's own process."""

import fcntl
import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from multiprocessing.process import BaseProcess
from typing import Any

from numba.core import event
from sqlalchemy import URL

from redline.errors import UnavailableError
from redline.runtime.process import configure_process
from redline_db.database import Database
from redline_trainer.runner.slot import Slot

Work = Callable[[Database, Slot], None]
STORE_UNAVAILABLE = os.EX_TEMPFAIL
SIGNALS = (signal.SIGINT, signal.SIGTERM)


class _Compiling(event.Listener):  # type: ignore[misc]
    def __init__(self, slot: Slot) -> None:
        self._slot = slot

    def on_start(self, _: Any) -> None:
        self._slot.compiling += 1

    def on_end(self, _: Any) -> None:
        self._slot.tick()
        self._slot.compiling -= 1


def _end_with(parent: BaseProcess) -> None:
    def wait_and_end() -> None:
        parent.join()
        os._exit(1)

    if sys.platform == "linux":
        # SIGIO comes when the parent's end of the pipe closes, and kills even code that holds the GIL.
        signal.signal(signal.SIGIO, signal.SIG_DFL)
        fcntl.fcntl(parent.sentinel, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(parent.sentinel, fcntl.F_SETFL, os.O_ASYNC)
    threading.Thread(target=wait_and_end, daemon=True).start()


def main(work: Work, url: URL, slot: Slot, report: Callable[[str], None]) -> None:
    """`report` takes the reason to the supervisor if the store cannot be used."""
    # Ctrl-C reaches the whole process group, and the supervisor decides what follows.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: setattr(slot, "stop", True))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)
    _end_with(multiprocessing.parent_process() or multiprocessing.current_process())
    # Standard output is for results, and the parent's progress bar may have been holding its own streams.
    os.dup2(2, 1)
    sys.stdout = sys.stderr = os.fdopen(2, "w", buffering=1, closefd=False)
    configure_process()
    # The collector would otherwise make a fork copy its parent's heap.
    gc.freeze()
    gc.enable()
    event.register("numba:compiler_lock", _Compiling(slot))
    try:
        work(Database(url), slot)
    except UnavailableError as error:
        report(str(error))
        sys.exit(STORE_UNAVAILABLE)
