"""Starting a rospy node safely, and living no longer than the master."""

import logging
import os
import socket
import tempfile
import time
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

import rospy

from redline.errors import UnavailableError
from redline_ros.graph import ask, master_uri

_WAIT_SECONDS = 20.0
_MISSES = 3
# Large enough for a whole frame, or rospy falls behind.
_BUFFER_BYTES = 4 * 1024 * 1024


def prepare_environment() -> None:
    """With a master on this machine, listen on loopback alone: ROS has no authentication."""
    os.environ["ROS_MASTER_URI"] = master_uri()
    os.environ.setdefault("ROS_HOME", tempfile.gettempdir() + f"/redline-ros-{os.getuid()}")
    if "ROS_HOSTNAME" not in os.environ and "ROS_IP" not in os.environ:
        master = urlsplit(master_uri())
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
            probe.connect((master.hostname, master.port or 11311))
            os.environ["ROS_IP"] = probe.getsockname()[0]


def start_node(full_name: str) -> None:
    deadline = time.monotonic() + _WAIT_SECONDS
    while not ask(master_uri(), "getPid"):
        if time.monotonic() > deadline:
            raise UnavailableError(f"no ROS master answers at {master_uri()}")
        time.sleep(0.2)
    prepare_environment()
    namespace, _, name = full_name.rpartition("/")
    # rospy would take over the logging, and leave a file behind for every node.
    rospy.core.configure_logging = lambda *_: None
    for logger in ("rospy", "xmlrpc", "httpx"):
        logging.getLogger(logger).setLevel(logging.ERROR)
    rospy.names._set_caller_id(f"{namespace}/{name}")
    rospy.init_node(name, argv=[], disable_rosout=True, disable_rostime=True)


def stay_with_master(each_second: Callable[[], None]) -> None:
    """Returns at shutdown. A restarted master knows none of its old nodes, so they start afresh."""
    misses = 0
    while not rospy.is_shutdown():
        known = ask(master_uri(), "lookupNode", rospy.get_name()) == rospy.get_node_uri()
        misses = 0 if known else misses + 1
        if misses >= _MISSES:
            raise UnavailableError("lost the ROS master")
        if known:
            each_second()
        time.sleep(1)


def publisher(topic: str, kind: Any, *, latch: bool = False) -> Any:
    return rospy.Publisher(topic, kind, queue_size=2, tcp_nodelay=True, latch=latch)


def subscriber(topic: str, kind: Any, callback: Callable[[Any], None]) -> Any:
    return rospy.Subscriber(topic, kind, callback, queue_size=1, buff_size=_BUFFER_BYTES, tcp_nodelay=True)


def caller_of(message: Any) -> str:
    return str(message._connection_header["callerid"])
