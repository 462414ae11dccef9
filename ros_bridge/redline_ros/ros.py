"""ROS's own modules. Only a node's process imports this, since it and rospy change process-wide state."""

import sys

from redline_ros.debian import PACKAGES, require_rospy

require_rospy()
# Appending keeps Debian's older numpy out of the way.
sys.path.append(PACKAGES)

# ruff: noqa: E402
import rospy
from geometry_msgs.msg import Point, Point32, Polygon, PolygonStamped, Pose, Quaternion, Twist, TwistStamped
from nav_msgs.msg import Odometry
from nav_msgs.srv import SetMap, SetMapRequest
from rosgraph_msgs.msg import Clock
from rosmaster.master import Master
from sensor_msgs.msg import Image, LaserScan
from std_msgs.msg import Header
from std_srvs.srv import Trigger

__all__ = [
    "Clock", "Header", "Image", "LaserScan", "Master", "Odometry", "Point", "Point32", "Polygon",
    "PolygonStamped", "Pose", "Quaternion", "SetMap", "SetMapRequest", "Trigger", "Twist", "TwistStamped",
    "rospy",
]  # fmt: skip
