"""A real master, a robot and `redline gazebo drive`, for tests and benchmarks."""

import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import psutil

from harness.command import REDLINE, ROOT, wait_for
from harness.servers import require_gazebo
from redline_gazebo.child import Child
from redline_ros.graph import ask, master_uri


def is_listed(node):
    return lambda: ask(master_uri(), "lookupNode", node)


@contextmanager
def _process(*command, **options):
    process = psutil.Popen(command, stdin=subprocess.DEVNULL, **options)
    try:
        yield process
    finally:
        if process.poll() is None:
            process.kill()
            process.wait()


@contextmanager
def robot_node(redline):
    """A function that calls a `Robot`'s methods by name."""
    env = {"PYTHONPATH": str(ROOT), "ROS_HOME": str(redline.folder), "ROS_HOSTNAME": "127.0.0.1"}
    child = Child("harness.robot", "Robot", env=env)
    try:
        yield partial(child.call, seconds=120)
    finally:
        child.close()


class Rig(NamedTuple):
    master: psutil.Popen
    driver: psutil.Popen
    robot: object
    said: object

    def last_speeds(self):
        return [(v, w) for _, v, w in self.robot("commands")[-3:]]

    def is_driving(self):
        return [v > 0 for v, _ in self.last_speeds()] == [True] * 3

    def is_stopped(self):
        return self.last_speeds() == [(0, 0)] * 3


@contextmanager
def driving(redline, run_id):
    require_gazebo()
    log = redline.folder / "driver.log"
    with _process(sys.executable, "-m", "redline_ros.master") as master, log.open("w") as stderr:
        wait_for(lambda: ask(master_uri(), "getPid"))
        with (
            _process(REDLINE, "gazebo", "drive", run_id, env=redline.env, stderr=stderr) as driver,
            robot_node(redline) as robot,
        ):
            robot("start")
            rig = Rig(master, driver, robot, log.read_text)
            wait_for(lambda: rig.is_driving() or driver.poll() is not None)
            assert driver.poll() is None, rig.said()
            yield rig


def _camera(**changes):
    return lambda rig: rig.robot("set_camera", changes)


def _signal(number):
    return lambda rig: rig.driver.send_signal(number)


def _interrupt_with_a_silent_master(rig):
    rig.master.suspend()
    rig.driver.send_signal(signal.SIGINT)


# Each fault and the driver's words for it. It drives on once these have passed.
PASSING_FAULTS = {
    "no frames": (_camera(on=False), "no new frames"),
    "one frame repeated": (lambda rig: rig.robot("set_camera", {"stamp": time.time()}), "no new frames"),
    "frames 60 s old": (_camera(age=60), "stamps"),
    "no line": (_camera(line=False), "out of sight"),
}
# Each fault, and the driver's exit status and last words.
FINAL_FAULTS = {
    "Ctrl-C with a silent master": (_interrupt_with_a_silent_master, 0, ""),
    "SIGHUP": (_signal(signal.SIGHUP), 0, ""),
    "SIGTERM": (_signal(signal.SIGTERM), 0, ""),
    "SIGQUIT": (_signal(signal.SIGQUIT), 0, ""),
    "Ctrl-Z": (_signal(signal.SIGTSTP), 0, ""),
    "rosnode kill": (lambda _: ask(is_listed("/redline_driver")(), "shutdown", "killed"), 0, ""),
    "a bad encoding": (_camera(encoding="mono16"), 2, "the image is mono16"),
    "a truncated image": (_camera(height=240), 2, "do not make 160x240 pixels"),
    "a dead master": (lambda rig: rig.master.kill(), 1, "lost the ROS master"),
    "a silent master": (lambda rig: rig.master.suspend(), 1, "lost the ROS master"),
}
