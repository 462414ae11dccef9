"""Starting a rospy node safely, and living no longer than the master."""

import logging
import os
import socket
import tempfile
import threading
import time
from collections.abc import Callable
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from redline.errors import UnavailableError
from redline_ros.graph import ask, master_uri
from redline_ros.ros import rospy

_WAIT_SECONDS = 20.0
_LEAVE_SECONDS = 2.0
_MISSES = 3
# Large enough for a whole frame, or rospy falls behind.
_BUFFER_BYTES = 4 * 1024 * 1024
log = logging.getLogger(__name__)


def prepare_environment() -> None:
    """With a master on this machine, listen on loopback alone: ROS has no authentication."""
    os.environ["ROS_MASTER_URI"] = master_uri()
    os.environ.setdefault("ROS_HOME", tempfile.gettempdir() + f"/redline-ros-{os.getuid()}")
    master = urlsplit(master_uri())
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.connect((master.hostname, master.port or 11311))
        own_address = probe.getsockname()[0]
        master_address = probe.getpeername()[0]
    if ip_address(master_address).is_loopback:
        _keep_to_loopback(master_address)
    elif "ROS_HOSTNAME" not in os.environ:
        os.environ.setdefault("ROS_IP", own_address)


def _keep_to_loopback(address: str) -> None:
    # Given any other name for itself, rospy listens on every address.
    for name in ("ROS_IP", "ROS_HOSTNAME", "ROS_IPV6"):
        if os.environ.pop(name, "") not in ("", "off", "localhost", address):
            log.warning(
                "%s is not used, since the master is on loopback. "
                "To reach other machines, put this one's network address in ROS_MASTER_URI.",
                name,
            )
    os.environ["ROS_IP"] = address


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


def stay_with_master(on_answer: Callable[[], None], every: float = 1.0) -> None:
    """Returns at shutdown. A restarted master knows none of its old nodes, so they start afresh."""
    misses = 0
    while not rospy.is_shutdown():
        known = ask(master_uri(), "lookupNode", rospy.get_name()) == rospy.get_node_uri()
        misses = 0 if known else misses + 1
        if misses >= _MISSES:
            raise UnavailableError("lost the ROS master")
        if known:
            on_answer()
        time.sleep(every)


def leave() -> None:
    """Unregisters, but does not wait long for a silent master, as rospy would."""
    leaving = threading.Thread(target=rospy.signal_shutdown, args=["leaving"], daemon=True)
    leaving.start()
    leaving.join(_LEAVE_SECONDS)


def publisher(topic: str, kind: Any, *, latch: bool = False) -> Any:
    return rospy.Publisher(topic, kind, queue_size=2, tcp_nodelay=True, latch=latch)


def subscriber(topic: str, kind: Any, callback: Callable[[Any], None]) -> Any:
    return rospy.Subscriber(topic, kind, callback, queue_size=1, buff_size=_BUFFER_BYTES, tcp_nodelay=True)


def caller_of(message: Any) -> str:
    return str(message._connection_header["callerid"])
