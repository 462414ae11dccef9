"""Gazebo in the container stack: laps beside the fast simulator's, and noticing a killed service."""

from benchmarks.timing import seconds
from harness.command import wait_for
from harness.servers import Compose
from redline.client import Client
from redline.driving.tracks import CIRCUITS
from redline.spec.laps import LapRequest
from redline_cli.containers import Stack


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


def measure():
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
