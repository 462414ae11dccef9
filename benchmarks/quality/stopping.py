"""How soon `redline gazebo drive` stops a robot over real ROS, and its period at several frame rates."""

import os
import statistics
import tempfile
import time
from pathlib import Path

from harness.command import Command, wait_for
from harness.driver_rig import FINAL_FAULTS, PASSING_FAULTS, driving
from harness.servers import free_port

REPEATS = 3


def _stop_ms(redline, run_id, strike):
    """From just before the fault to the arrival of the zero that no other command follows."""
    with driving(redline, run_id) as rig:
        began = time.monotonic()
        strike(rig)
        wait_for(rig.is_stopped)
        commands = rig.robot("commands")
    last_moving = max(index for index, (_, v, w) in enumerate(commands) if v or w)
    return 1000 * (commands[last_moving + 1][0] - began)


def _period_ms(rig, hertz):
    rig.robot("set_camera", {"hertz": hertz})
    start = len(rig.robot("commands"))
    wait_for(lambda: len(rig.robot("commands")) > start + 60)
    commands = rig.robot("commands")[start:]
    assert all(v for _, v, _ in commands)
    return 1000 * (commands[-1][0] - commands[0][0]) / (len(commands) - 1)


def measure():
    os.environ["ROS_MASTER_URI"] = f"http://127.0.0.1:{free_port()}"
    with tempfile.TemporaryDirectory() as folder:
        redline = Command(Path(folder))
        (run,) = redline.json("run", redline.file({"agent": {"kind": "pid"}}))["runs"]
        for name, (strike, *_) in (PASSING_FAULTS | FINAL_FAULTS).items():
            times = [_stop_ms(redline, run["id"], strike) for _ in range(REPEATS)]
            yield f"Stop after {name}: median, worst", f"{statistics.median(times):.0f}, {max(times):.0f} ms"
        with driving(redline, run["id"]) as rig:
            for hertz in (5, 30, 100):
                yield f"Period of commands with a {hertz} Hz camera", f"{_period_ms(rig, hertz):.1f} ms"
