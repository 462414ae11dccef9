import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

from harness.command import Command
from harness.servers import free_port, gazebo_is_up, ros_command


@contextmanager
def local_gazebo():
    """A command with a new store, and `redline gazebo up` under a master of its own."""
    os.environ["ROS_MASTER_URI"] = f"http://127.0.0.1:{free_port()}"
    with tempfile.TemporaryDirectory() as folder:
        redline = Command(Path(folder))
        with ros_command(redline, "up", ready=gazebo_is_up) as nodes:
            yield redline, nodes
