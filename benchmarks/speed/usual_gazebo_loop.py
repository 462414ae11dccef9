"""Prints the steps a second of the usual loop: unpause, publish, wait for a frame, pause.

The simulator has Gazebo's defaults: ogre2, 1 ms physics, real time, a whole frame and the laser.
It sleeps to hold real time, so this loop cannot pass 20 steps a second on any machine.
"""

import subprocess
import sys
import time

from redline.scene import Scene
from redline.tracks.builtin import builtin_track
from redline.vision import line_points
from redline_gazebo.world import Quality
from redline_ros import messages, node, simulator_node
from redline_ros.ros import Image, Trigger, Twist, rospy

STEPS = 150


def drive():
    node.start_node("/usual")
    commands, twist = node.publisher("/F1ROS/cmd_vel", Twist), Twist()
    twist.linear.x = 1.0
    pause, unpause = (rospy.ServiceProxy(f"/F1ROS/{name}", Trigger) for name in ("pause", "unpause"))
    rospy.wait_for_message("/F1ROS/cameraL/image_raw", Image)
    began = time.perf_counter()
    for _ in range(STEPS):
        unpause()
        commands.publish(twist)
        image = rospy.wait_for_message("/F1ROS/cameraL/image_raw", Image)
        pause()
        line_points(messages.rgb_pixels(image), [60])
    print(STEPS / (time.perf_counter() - began))


if sys.argv[1:]:
    scene = Scene(builtin_track("simple"), frame=(640, 480), laser=True)
    simulator_node.serve("/F1ROS", scene, Quality("ogre2", physics_s=0.001, oversampling=1))
else:
    simulator = subprocess.Popen([sys.executable, "-m", "benchmarks.speed.usual_gazebo_loop", "simulator"])
    try:
        drive()
    finally:
        simulator.terminate()
        simulator.wait()
