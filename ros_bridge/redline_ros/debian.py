"""Where ROS is installed: it comes from Debian, and not from PyPI."""

import sys
from importlib.machinery import PathFinder

from redline.errors import UserError

PACKAGES = "/usr/lib/python3/dist-packages"


def require_rospy() -> None:
    if not PathFinder.find_spec("rospy", [*sys.path, PACKAGES]):
        raise UserError("rospy is not installed; docs/gazebo.md lists Debian's packages for it")
