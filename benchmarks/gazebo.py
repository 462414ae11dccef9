"""Real Gazebo over ROS: laps in the container stack, agreement, speed beside the usual loop, and memory."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.timing import seconds
from redline.client import Client
from redline.spec.options import LapRequest
from redline.tracks import CIRCUITS
from redline.tracks.builtin import builtin_track
from redline_cli.containers import Stack
from redline_db.database import Database
from redline_db.lab import StoreLab
from redline_ros.client import GazeboLease
from tests.gazebo.test_lock_step import agreement
from tests.servers import Compose, free_port, gazebo_is_up, ros_command
from tests.support import Command, wait_for


def _lap_row(label, lap, fast):
    return label, f"{lap.seconds:.1f} s", f"{fast.seconds:.1f} s fast", f"{lap.seconds / fast.seconds:.4f}"


def _noticed(client, container):
    experiment = client.submit({"simulator": "gazebo", "steps": 10**9}).id
    wait_for(lambda: client.run(experiment).steps > 1000, every=0.2)
    container.kill()
    taken = seconds(lambda: wait_for(lambda: client.run(experiment).error, every=0.2))
    lost_at = client.run(experiment).steps
    container.start()
    wait_for(lambda: client.run(experiment).steps > lost_at + 100, every=0.2)
    client.cancel(experiment)
    return f"{taken:.0f} s"


def _in_containers():
    with Compose("redline-bench") as compose:
        client = Client(compose.url, compose.token("bench"))
        wait_for(lambda: {"gazebo", "perception"} <= client.status().services.keys())
        evaluate = {"tracks": CIRCUITS, "simulator": "gazebo"}
        experiment = client.submit({"evaluate": evaluate, "sweep": {"agent.kind": ["q_learning", "pid"]}}).id
        list(client.watch(experiment))
        for run in client.experiment(experiment).runs:
            for lap in run.laps:
                (fast,) = client.evaluate(run.id, LapRequest(track=lap.track))
                yield _lap_row(f"Gazebo in the stack: {run.spec['agent']['kind']} on {lap.track}", lap, fast)
        table = f"{experiment}-0"
        (lit,) = client.evaluate(table, LapRequest(track="simple", simulator="gazebo", look="lit"))
        yield _lap_row(
            "Lit look: q_learning on simple", lit, *client.evaluate(table, LapRequest(track="simple"))
        )
        for service in ("gazebo", "ros-master", "perception"):
            yield (
                f"Noticing a killed {service}",
                _noticed(client, Stack(compose.project).containers(service)[0]),
            )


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
    os.environ["ROS_MASTER_URI"] = f"http://127.0.0.1:{free_port()}"
    with tempfile.TemporaryDirectory() as folder:
        redline = Command(Path(folder))
        with ros_command(redline, "up", ready=gazebo_is_up) as nodes:
            usual = float(subprocess.check_output([sys.executable, "-m", "benchmarks.usual_gazebo_loop"]))
            time.sleep(1)
            run, memory = _train(redline, nodes)
            ours = run.steps / run.train_seconds
            yield (
                "Training in Gazebo over ROS",
                f"{ours:.0f} steps/s",
                f"{usual:.1f} steps/s",
                f"{ours / usual:.1f}x",
            )
            yield "Its lap of simple after 50,000 steps from nothing", f"{run.laps[0].seconds} s"
            yield "All its processes at 5,000 and 49,000 steps", f"{memory[0]:.0f} MB, {memory[1]:.0f} MB"
            with GazeboLease() as lease:
                for name in CIRCUITS:
                    rows, beams = agreement(lease, builtin_track(name), 1000)
                    yield f"Agreement over 1,000 poses on {name}", f"{rows:.2%} of rows, {beams:.2%} of beams"
    yield from _in_containers()
