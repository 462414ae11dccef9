"""Mixed work under random container faults. STRAIN_MINUTES changes its length."""

import os
import random
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import docker
import numpy as np

from benchmarks.strain.users import WORK, User
from harness.servers import Compose
from redline_cli.containers import Stack

SECONDS = 60 * float(os.environ.get("STRAIN_MINUTES", 30))
SERVICES = ("api", "worker", "scheduler", "postgres", "redis", "gazebo", "ros-master", "perception")
# Each must count nothing.
_BROKEN = {
    "runs that did not succeed": "SELECT count(*) FROM runs WHERE state != 'succeeded'",
    "runs with no result": "SELECT count(*) FROM runs LEFT JOIN results ON run_id = id WHERE run_id IS NULL",
    "checkpoints left over": "SELECT count(*) FROM checkpoints",
    "specs with differing policies or laps": """
        SELECT count(*) FROM (SELECT FROM runs JOIN results ON run_id = id GROUP BY spec::text HAVING count(
          DISTINCT (policy_sha256, (SELECT array_agg(seconds ORDER BY position) FROM laps WHERE run_id = id))
        ) > 1) AS differing""",
}


def kill(_, container, seconds):
    container.kill()
    time.sleep(seconds / 4)
    container.start()


def restart(_, container, __):
    container.restart()


def freeze(_, container, seconds):
    container.pause()
    time.sleep(seconds)
    container.unpause()


def cut_off(stack, container, seconds):
    name = min(container.attrs["NetworkSettings"]["Networks"])
    stack.docker.networks.get(name).disconnect(container)
    time.sleep(seconds)
    stack.docker.networks.get(name).connect(
        container, aliases=[container.labels["com.docker.compose.service"]]
    )


def _strike(stack, began):
    """The second half kills nothing, so that a leak has time to show."""
    dice, struck = random.Random(0), Counter()
    while (share := (time.monotonic() - began) / SECONDS) < 1:
        time.sleep(dice.uniform(5, 25))
        fault = dice.choice([kill, kill, restart, freeze, cut_off] if share < 0.5 else [freeze, cut_off])
        victims = (
            (*SERVICES, "worker") if share < 0.5 else ("api", "worker", "scheduler", "postgres", "gazebo")
        )
        service = dice.choice(("worker", "scheduler") if fault is cut_off else victims)
        container = dice.choice(stack.containers(service))
        if container.status == "running":
            fault(stack, container, dice.uniform(2, 22))
            struck[fault.__name__] += 1
    return struck


def _watch_memory(stack, began, done):
    samples = defaultdict(list)
    while not done.wait(5):
        for container in stack.containers():
            with suppress(KeyError, docker.errors.APIError):
                memory = container.stats(stream=False, one_shot=False)["memory_stats"]["stats"]
                megabytes = memory.get("anon", memory.get("total_rss")) / 2**20
                samples[container.name].append(((time.monotonic() - began) / SECONDS, megabytes))
    return samples


def _memory_rows(stack, samples):
    """The lower quartile, which a leak raises and a passing job does not."""
    for service in SERVICES:
        for container in stack.containers(service):
            shares, megabytes = np.array(samples[container.name]).T
            thirds = (megabytes[(shares >= low) & (shares < low + 0.15)] for low in (0.55, 0.7, 0.85))
            floors = ", ".join(f"{np.percentile(each, 25):.0f}" for each in thirds)
            name = container.name.removeprefix("redline-strain-")
            yield f"Memory of `{name}`", f"{floors} MB; {megabytes.max():.0f} at most"


def measure():
    with Compose("redline-strain") as compose, ThreadPoolExecutor(len(WORK) + 1) as pool:
        stack, done = Stack(compose.project), threading.Event()
        users = [User(name, compose.url, compose.token(name)) for name in WORK]
        began = time.monotonic()
        working = [pool.submit(user.work_until, began + SECONDS) for user in users]
        samples = pool.submit(_watch_memory, stack, began, done)
        try:
            struck = _strike(stack, began)
        finally:
            done.set()
        for each in working:
            each.result()
        yield (
            f"Faults in {SECONDS / 60:.0f} minutes",
            ", ".join(f"{count} {name}" for name, count in struck.items()),
        )
        accepted = {key: count for user in users for key, count in user.accepted.items()}
        again = stack.sql("SELECT count(*) FROM runs WHERE attempt > 1")
        yield (
            "Accepted",
            f"{len(accepted)} experiments of {sum(accepted.values()):,} runs; {again} taken up again",
        )
        answers = sum((user.answers for user in users), Counter())
        yield (
            "Answers by status",
            ", ".join(f"{status}: {count:,}" for status, count in answers.most_common()),
        )
        yield from _memory_rows(stack, samples.result())

        stored = stack.sql("SELECT experiment_id, count(*) FROM runs JOIN results ON run_id = id GROUP BY 1")
        broken = {name: count for name, query in _BROKEN.items() if (count := stack.sql(query)) != "0"}
        assert not broken, (broken, stack.sql("SELECT id, error FROM runs WHERE error IS NOT NULL"))
        assert set(stored.splitlines()) == {f"{key}|{count}" for key, count in accepted.items()}
        assert not answers[500]
        yield "Results", "one for each run, and the same for the same spec"
