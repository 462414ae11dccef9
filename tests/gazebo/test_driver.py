"""`redline gazebo drive` over real ROS. How soon it stops is in test_control_loop.py and the benchmarks."""

import pytest

from harness.driver_rig import FINAL_FAULTS, PASSING_FAULTS, driving
from tests.support import finish, wait_for


@pytest.fixture
def rig(redline, lab):
    (run,) = finish(lab, {"agent": {"kind": "pid"}, "evaluate": {"tracks": []}}).runs
    with driving(redline, run.id) as rig:
        yield rig


@pytest.mark.parametrize("name", PASSING_FAULTS)
def test_the_robot_stands_still_while_a_fault_lasts(rig, name):
    strike, words = PASSING_FAULTS[name]
    strike(rig)
    wait_for(lambda: rig.is_stopped() and words in rig.said())
    rig.robot("set_camera", {})
    wait_for(rig.is_driving)


@pytest.mark.parametrize("name", FINAL_FAULTS)
def test_the_robot_is_stopped_however_the_driver_ends(rig, name):
    strike, status, words = FINAL_FAULTS[name]
    strike(rig)
    wait_for(rig.is_stopped)
    wait_for(lambda: rig.driver.poll() is not None)
    assert rig.driver.returncode == status
    assert words in rig.said() and "Traceback" not in rig.said()
    wait_for(rig.is_stopped)
