"""A robot as a user would write one, with nothing but rospy. It runs in a child process."""

import sys
import threading
import time

import numpy as np

sys.path.append("/usr/lib/python3/dist-packages")

import rospy
from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Image, LaserScan

CAMERA = {"hertz": 20, "on": True, "line": True, "age": 0, "stamp": None, "encoding": "rgb8", "height": 120}


class Robot:
    def __init__(self):
        rospy.init_node("robot", disable_rosout=True, disable_rostime=True)
        self._commands = []
        self._odometry = []
        self._camera = CAMERA
        self._publisher = None

    def start(self):
        """Film a red line, and note the commands that come."""
        rospy.Subscriber("/F1ROS/cmd_vel", Twist, self._on_command, tcp_nodelay=True)
        threading.Thread(target=self._film, daemon=True).start()

    def _on_command(self, twist):
        self._commands.append((time.monotonic(), twist.linear.x, twist.angular.z))

    def _film(self):
        images = rospy.Publisher("/F1ROS/cameraL/image_raw", Image, queue_size=1, tcp_nodelay=True)
        while True:
            camera = self._camera
            pixels = np.zeros((120, 160, 3), np.uint8)
            pixels[:, 70:80, 0] = 255 * camera["line"]
            image = Image(None, camera["height"], 160, camera["encoding"], 0, 480, pixels.tobytes())
            image.header.stamp = rospy.Time.from_sec(camera["stamp"] or time.time() - camera["age"])
            if camera["on"]:
                images.publish(image)
            time.sleep(1 / camera["hertz"])

    def set_camera(self, changes):
        self._camera = CAMERA | changes

    def commands(self):
        """Each one's time of arrival, v and w."""
        return list(self._commands)

    def watch_simulator(self):
        """The size of the free simulator's frame, and its scan."""
        rospy.Subscriber("/F1ROS/odom", Odometry, self._odometry.append)
        image = rospy.wait_for_message("/F1ROS/cameraL/image_raw", Image)
        return image.width, image.height, rospy.wait_for_message("/F1ROS/laser/scan", LaserScan).ranges

    def odometry(self):
        """Each one's x + iy and v."""
        return [
            (complex(each.pose.pose.position.x, each.pose.pose.position.y), each.twist.twist.linear.x)
            for each in list(self._odometry)
        ]

    def send(self, v, w):
        self._publisher = self._publisher or rospy.Publisher("/F1ROS/cmd_vel", Twist, queue_size=10)
        twist = Twist()
        twist.linear.x = v
        twist.angular.z = w
        self._publisher.publish(twist)
