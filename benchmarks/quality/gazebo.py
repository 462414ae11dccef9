"""Real Gazebo over ROS: learning there, laps, and agreement with the fast simulator."""

import psutil

from benchmarks.local_gazebo import local_gazebo
from harness.agreement import agreement
from harness.command import wait_for
from redline.driving.tracks import CIRCUITS
from redline.driving.tracks.builtin import builtin_track
from redline_db.database import Database
from redline_lab.store_lab import StoreLab
from redline_ros.client import GazeboLease

OTHER_DRIVERS = {
    "Racer": {"car": "racer", "track": "nurburgring"},
    "Laser car": {"perception": {"kind": "laser"}, "evaluate": {"tracks": ["simple"]}},
    "TurtleBot": {"car": "turtlebot"},
}


def _train(redline, nodes):
    lab = StoreLab(Database.embedded(redline.folder / "home"))
    process = redline.start("run", redline.file({"simulator": "gazebo", "evaluate": {"tracks": ["simple"]}}))
    (experiment,) = wait_for(lab.experiments)
    memory = []
    for steps in (5000, 49_000):
        wait_for(lambda steps=steps: lab.run(experiment.id).steps > steps, seconds=3600, every=0.5)
        worker = psutil.Process(process.pid)
        family = [worker, *worker.children(), *nodes.children(recursive=True)]
        memory.append(sum(each.memory_info().rss for each in family) / 2**20)
    process.communicate()
    return lab.run(experiment.id), memory


def measure():
    with local_gazebo() as (redline, nodes):
        run, memory = _train(redline, nodes)
        yield "A lap of simple after 50,000 steps in Gazebo alone", f"{run.laps[0].seconds} s"
        yield "All its processes at 5,000 and 49,000 steps", f"{memory[0]:.0f} MB, {memory[1]:.0f} MB"
        for name, body in OTHER_DRIVERS.items():
            run = redline.json("run", redline.file(body))["runs"][0]
            for fast in run["laps"]:
                lap = redline.json("evaluate", run["id"], "--track", fast["track"], "--simulator", "gazebo")
                yield (
                    f"{name} in Gazebo on {fast['track']}",
                    f"{lap['seconds']} s",
                    f"{fast['seconds']} s fast",
                )
        with GazeboLease() as lease:
            for name in CIRCUITS:
                rows, beams = agreement(lease, builtin_track(name), 1000)
                yield f"Agreement over 1,000 poses on {name}", f"{rows:.2%} of rows, {beams:.2%} of beams"
