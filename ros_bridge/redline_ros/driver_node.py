"""A node that drives with a stored policy, from any image topic."""

from typing import Any

import rospy
from geometry_msgs.msg import Twist
from sensor_msgs.msg import Image

from redline.live import LiveDriver
from redline.policy import Policy
from redline_ros.messages import rgb_pixels
from redline_ros.node import publisher, start_node, stay_with_master, subscriber


def drive(policy: Policy, image_topic: str, command_topic: str) -> None:
    driver = LiveDriver(policy)
    start_node("/redline_driver")
    commands = publisher(command_topic, Twist)

    def respond(image: Any) -> None:
        twist = Twist()
        twist.linear.x, twist.angular.z = driver.command(rgb_pixels(image))
        commands.publish(twist)

    images = subscriber(image_topic, Image, respond)

    def halt() -> None:
        images.unregister()
        commands.publish(Twist())
        # Publishing only queues the message.
        rospy.rostime.wallsleep(0.2)

    rospy.on_shutdown(halt)
    stay_with_master(lambda: None)
