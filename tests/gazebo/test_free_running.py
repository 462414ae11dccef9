import math

import numpy as np
import psutil
import pytest

from harness.agreement import SCANNER
from harness.driver_rig import is_listed, robot_node
from harness.inputs import UTM, example_circuit
from harness.servers import gazebo_is_up, ros_command
from redline.driving.episodes import place
from redline.driving.sensors import laser
from redline.driving.spec import DrivingSpec
from redline.spec.base import validate
from redline.spec.options import ImportOptions
from tests.support import Command, finish, outline_csv, simulation, wait_for


@pytest.mark.parametrize("offset", [0j, UTM], ids=["near", "far"])
def test_a_stored_policy_drives_the_free_running_car(redline, lab, offset):
    lab.import_track(outline_csv(example_circuit(offset).line).encode(), ImportOptions(name="own"))
    track = lab.geometry("own")
    sim = simulation(track)
    sim.state.episode.direction = 1.0
    place(sim.world, sim.state, 0, 0.0, 0.0)
    expected = np.zeros(SCANNER.beams)
    laser.scan(sim.world.cells, SCANNER.params(validate(DrivingSpec, {}).rig, 0.0), sim.state, expected)
    # Slowly and along the first straight, so that a busy machine's late commands do no harm.
    run = finish(lab, {"agent": {"kind": "pid", "speed": 1}, "evaluate": {"tracks": []}}).runs[0]
    with (
        ros_command(redline, "free", "--track", "own", ready=is_listed("/F1ROS")),
        robot_node(redline) as robot,
    ):
        width, height, ranges = robot("watch_simulator")
        assert (width, height) == (640, 480)
        assert np.mean(np.abs(np.clip(ranges, SCANNER.min_m, SCANNER.range_m) - expected) <= 0.03) >= 0.95
        assert wait_for(lambda: robot("odometry"))[0][0] == pytest.approx(track.line[0], abs=1e-3)
        with ros_command(redline, "drive", run.id, ready=is_listed("/redline_driver")):
            wait_for(lambda: any(abs(at - track.line[0]) > 4 for at, _ in robot("odometry")))
        wait_for(lambda: robot("odometry")[-1][1] == 0)


def test_commands_that_are_not_finite_are_dropped(redline):
    with (
        ros_command(redline, "free", "--car", "racer", ready=is_listed("/F1ROS")),
        robot_node(redline) as robot,
    ):

        def speeds_under(v, w):
            robot("send", v, w)
            return [speed for _, speed in robot("odometry")]

        robot("watch_simulator")
        wait_for(lambda: 0.125 in speeds_under(0.125, 0))
        for command in [(math.nan, 0), (0.5, math.nan), (math.inf, 0), (0.5, -math.inf)]:
            start = len(robot("odometry"))
            wait_for(lambda command=command, start=start: len(speeds_under(*command)) > start + 5)
            assert {speed for _, speed in robot("odometry")[start:]} == {0.125}
        wait_for(lambda: 0.25 in speeds_under(0.25, 0))


@pytest.mark.parametrize("variable", ["ROS_IP", "ROS_HOSTNAME"])
def test_nodes_keep_to_loopback_whatever_the_shell_says(tmp_path, variable, capfd):
    # To rospy this is as good as a network's address, and it still means this machine.
    redline = Command(tmp_path, **{variable: "0.0.0.0"})
    with ros_command(redline, "up", ready=gazebo_is_up) as nodes:
        sockets = [each for node in nodes.children() for each in node.net_connections("tcp")]
    assert {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
    assert f"{variable} is not used" in capfd.readouterr().err
