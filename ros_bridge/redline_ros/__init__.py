"""Gazebo behind ROS: the simulator's node, and the client that workers use."""

import sys

# rospy comes from Debian and not from PyPI. Appending keeps Debian's older numpy out of the way.
sys.path.append("/usr/lib/python3/dist-packages")
