import subprocess
import sys

from redline_ros.graph import ask, master_uri
from tests.servers import ros_command
from tests.support import finish

# What a student's own node would do: nothing but rospy and the usual names.
LISTENER = """
import sys; sys.path.append("/usr/lib/python3/dist-packages")
import rospy
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Image, LaserScan
rospy.init_node("student", disable_rosout=True)
image = rospy.wait_for_message("/F1ROS/cameraL/image_raw", Image)
scan = rospy.wait_for_message("/F1ROS/laser/scan", LaserScan)
def place():
    position = rospy.wait_for_message("/F1ROS/odom", Odometry).pose.pose.position
    return complex(position.x, position.y)
start = place()
while abs(place() - start) < 6:
    pass
print(image.width, image.height, len(scan.ranges))
"""


def test_a_stored_policy_drives_the_free_running_car(redline, lab):
    def is_listed(node):
        return lambda: ask(master_uri(), "lookupNode", node)

    run = finish(lab, {}).runs[0]
    with (
        ros_command(redline, "free", ready=is_listed("/F1ROS")),
        ros_command(redline, "drive", run.id, ready=is_listed("/redline_driver")),
    ):
        env = redline.env | {"ROS_HOME": str(redline.folder)}
        heard = subprocess.check_output([sys.executable, "-c", LISTENER], env=env, text=True, timeout=90)
    assert heard.split() == ["640", "480", "180"]
