"""The store's disk fills while runs are under way, stays full, and is then cleared."""

import os
import time
from contextlib import contextmanager

import docker

from benchmarks.strain.users import patiently
from benchmarks.timing import seconds
from harness.command import wait_for
from harness.servers import Compose
from redline.client import Client
from redline.errors import UnavailableError

SWEEP = {"steps": 2_000_000, "sweep": {"seed": list(range(200))}}
FULL_SECONDS = 100


@contextmanager
def _small_disk():
    """A container that holds a 256 MB volume mounted, so that the volume outlasts a restart of Postgres."""
    engine = docker.from_env()
    options = {"type": "tmpfs", "device": "tmpfs", "o": "size=256m"}
    volume = engine.volumes.create("redline-disk-store", driver_opts=options)
    mounts = {"volumes": [f"{volume.name}:/disk"], "network_mode": "none"}
    holder = engine.containers.run("redline-lab", "sleep infinity", user="root", detach=True, **mounts)
    try:
        yield holder
    finally:
        holder.remove(force=True)
        volume.remove()


def _outcomes(lab, experiment):
    assert list(lab.watch(experiment))[-1].state == "succeeded"
    return [(run.policy_sha256, run.laps) for run in lab.experiment(experiment).runs]


def _fill_until_refused(holder, lab, accepted):
    refusals, deadline = set(), time.monotonic() + FULL_SECONDS
    while time.monotonic() < deadline:
        holder.exec_run(["sh", "-c", "cat /dev/zero >> /disk/filler"])
        try:
            accepted.append(lab.submit({"steps": 1000}).id)
        except UnavailableError as error:
            refusals.add(str(error))
        time.sleep(3)
    return refusals


def measure():
    compose = Compose("redline-disk")
    compose.env["COMPOSE_FILE"] = os.pathsep.join(["docker-compose.yml", "benchmarks/strain/small-disk.yml"])
    compose.build()
    with _small_disk() as holder, compose:
        lab = Client(compose.url, compose.token("user"))
        experiment, others = lab.submit(SWEEP).id, []
        wait_for(lambda: lab.progress(experiment).done > 5)
        refusals = _fill_until_refused(holder, lab, others)
        holder.exec_run(["rm", "/disk/filler"])
        stood = patiently(lab.progress, experiment)
        assert any("No space left" in each for each in refusals) and stood.state == "running", (
            refusals,
            stood,
        )
        back = seconds(lambda: wait_for(lambda: patiently(lab.progress, experiment).done > stood.done + 3))
        assert _outcomes(lab, experiment) == _outcomes(lab, lab.submit(SWEEP).id)
        assert all(_outcomes(lab, each) for each in others)
        yield (
            f"The store's disk is full for {FULL_SECONDS} s",
            f"submissions get 503; work goes on {back:.0f} s after it is cleared, with the same results",
        )
