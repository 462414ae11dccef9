"""The ROS master: `python -m redline_ros.master`."""

import time
from urllib.parse import urlsplit

from redline.runtime.service import show_life
from redline_ros.graph import master_uri
from redline_ros.node import prepare_environment
from redline_ros.ros import Master

prepare_environment()
master = Master(urlsplit(master_uri()).port)
master.start()
while master.ok():
    show_life()
    time.sleep(1)
