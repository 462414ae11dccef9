"""Keeping ROS's processes alive without Docker's restart policy."""

import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from redline_gazebo.server import gazebo_prefix
from redline_ros.debian import require_rospy
from redline_ros.graph import ask, master_uri


def _start(module: list[str]) -> subprocess.Popen[bytes]:
    # The kernel ends it with us, however we end.
    return subprocess.Popen(
        ["setpriv", "--pdeathsig", "TERM", sys.executable, "-m", *module], start_new_session=True
    )


@contextmanager
def supervise_ros(*modules: list[str]) -> Iterator[Callable[[], None]]:
    """Starts the modules, and a master unless one answers. The function given restarts any that end."""
    gazebo_prefix()
    require_rospy()
    # Before any child starts: if SIGTERM was ignored, they would inherit that and never end.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    wanted = list(modules) if ask(master_uri(), "getPid") else [["redline_ros.master"], *modules]
    processes = [_start(module) for module in wanted]

    def keep_alive() -> None:
        while True:
            time.sleep(1)
            for index, process in enumerate(processes):
                if process.poll() is not None:
                    processes[index] = _start(wanted[index])

    try:
        yield keep_alive
    finally:
        for process in reversed(processes):
            process.terminate()
            process.wait()
