"""Telling the time spent compiling from the time spent computing."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import event


class CompileTimer(event.Listener):  # type: ignore[misc]
    """The seconds that one thread spends compiling kernels, loading them, or waiting for another to."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._thread = threading.get_ident()
        self._began: list[float] = []

    def on_start(self, _: Any) -> None:
        if threading.get_ident() == self._thread:
            self._began.append(time.monotonic())

    def on_end(self, _: Any) -> None:
        if threading.get_ident() == self._thread and self._began:
            began = self._began.pop()
            if not self._began:
                self.seconds += time.monotonic() - began


@contextmanager
def timing_compilation() -> Iterator[CompileTimer]:
    with event.install_listener("numba:compiler_lock", CompileTimer()) as timer:
        yield timer
