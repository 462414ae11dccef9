"""What a worker and its supervisor share. It has no lock, so either may be killed at any moment."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager

# How long a run may show no progress before it fails.
STALL_SECONDS = 60.0
# The same while it compiles or Gazebo loads a scene, which takes minutes on a small, busy machine.
LOADING_SECONDS = 600.0


class Slot(ctypes.Structure):
    _fields_ = (
        ("run_id", ctypes.c_char * 64),
        # 0 between runs.
        ("attempt", ctypes.c_int64),
        # Goes up whenever the run makes progress.
        ("ticks", ctypes.c_int64),
        # The seconds within which the next tick is due.
        ("patience", ctypes.c_double),
        ("compiling", ctypes.c_int64),
        ("has_simulator", ctypes.c_bool),
        # The only field that the supervisor writes: checkpoint, requeue and leave.
        ("stop", ctypes.c_bool),
    )

    @contextmanager
    def holding(self, run_id: str, attempt: int) -> Iterator[None]:
        self.patience = STALL_SECONDS
        self.has_simulator = False
        self.run_id = run_id.encode()
        self.attempt = attempt
        try:
            yield
        finally:
            self.attempt = 0

    def tick(self) -> None:
        self.ticks += 1

    @contextmanager
    def compilation(self) -> Iterator[None]:
        self.compiling += 1
        try:
            yield
        finally:
            self.tick()
            self.compiling -= 1
