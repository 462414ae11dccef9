"""An object that lives in a child process, so that a hang in it can be ended.

Gazebo's own interpreter imports this, so it uses the standard library alone.
"""

import importlib
import os
import socket
import subprocess
import sys
import threading
import traceback
from collections.abc import Mapping
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

# Appended, so that the other interpreter's own libraries come first.
_START = "import sys; sys.path.append(sys.argv[1]); from redline_gazebo.child import host; host()"


class ChildError(Exception):
    """The child raised an error, died, or took too long."""


class Child:
    def __init__(
        self, module: str, name: str, python: str = sys.executable, env: Mapping[str, str] = {}
    ) -> None:
        self._name = name
        ours, theirs = socket.socketpair()
        # rospy sets a default timeout, which makes new sockets non-blocking.
        ours.setblocking(True)
        theirs.setblocking(True)
        with theirs:
            self._process = subprocess.Popen(
                [python, "-P", "-c", _START, Path(__file__).parents[1], module, name, str(theirs.fileno())],
                env=os.environ | dict(env),
                stdin=subprocess.PIPE,
                stdout=sys.__stderr__,
                pass_fds=[theirs.fileno()],
                # Ctrl-C is for the parent, which ends the child in good order.
                start_new_session=True,
            )
        self._pipe = Connection(ours.detach())

    def call(self, method: str, *arguments: Any, seconds: float) -> Any:
        """Arguments and results are plain values, since the two sides may have different libraries."""
        try:
            self._pipe.send((method, arguments))
            if not self._pipe.poll(seconds):
                self.close()
                raise ChildError(f"{self._name} did not answer within {seconds:.0f} s")
            succeeded, result = self._pipe.recv()
        except (EOFError, OSError):
            raise ChildError(f"{self._name}'s process ended") from None
        if not succeeded:
            raise ChildError(result)
        return result

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        if self._process.stdin:
            self._process.stdin.close()
        self._pipe.close()


def _leave_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def host() -> None:
    threading.Thread(target=_leave_with_parent, daemon=True).start()
    module, name, descriptor = sys.argv[2:]
    pipe, hosted = Connection(int(descriptor)), getattr(importlib.import_module(module), name)()
    while True:
        try:
            method, arguments = pipe.recv()
        except EOFError:
            os._exit(0)
        try:
            pipe.send((True, getattr(hosted, method)(*arguments)))
        except Exception as error:
            pipe.send((False, traceback.format_exception_only(error)[-1].strip()))
