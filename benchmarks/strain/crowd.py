"""A class asks `redline serve` for heavy things at once, while we time the light ones."""

import asyncio
import os
import tempfile
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

import httpx
import numpy as np
import psutil

from harness.command import Command, finish
from harness.servers import serving
from redline.spec.options import TokenRequest
from redline_db.database import Database
from redline_lab.store_lab import StoreLab

EXPLANATIONS = 100
TRACES = 10
STREAMS = 500
USERS = 25
SECONDS = float(os.environ.get("CROWD_SECONDS", 60))
SLOW_PID = {"agent": {"kind": "pid", "speed": 0.5}, "evaluate": {"tracks": []}}


def _megabytes(api):
    """Proportional set sizes, which count a shared library once, as a container's limit does."""
    total = 0
    for process in (api, *api.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += process.memory_full_info().pss
    return total / 1e6


async def _stream(http, experiment, opened):
    async with http.stream("GET", f"experiments/{experiment}/events") as response:
        lines = response.raise_for_status().aiter_lines()
        await anext(lines)
        opened.release()
        async for _ in lines:
            pass


async def _heavy(http, path, answered):
    while True:
        async with http.stream("GET", path) as response:
            async for _ in response.aiter_raw():
                pass
        if response.status_code != 503:
            response.raise_for_status()
            answered["trace" if "/trace" in path else "explanation"] += 1
            return
        await asyncio.sleep(int(response.headers["retry-after"]))


def _probe(url, token, api):
    """In a thread and on a connection of its own."""
    times = {"/healthz": [], "/api/v1/experiments": []}
    peak = 0
    deadline = time.monotonic() + SECONDS
    with httpx.Client(base_url=url, headers={"Authorization": f"Bearer {token}"}, timeout=75) as http:
        while time.monotonic() < deadline:
            for path, taken in times.items():
                began = time.perf_counter()
                http.get(path).raise_for_status()
                taken.append(time.perf_counter() - began)
            peak = max(peak, _megabytes(api))
            time.sleep(0.05)
    return times, peak


async def _crowd(url, tokens, api, queued, paths):
    options = {"base_url": f"{url}/api/v1", "timeout": None, "limits": httpx.Limits(max_connections=None)}
    users = [httpx.AsyncClient(headers={"Authorization": f"Bearer {token}"}, **options) for token in tokens]
    opened = asyncio.Semaphore(0)
    answered = Counter()
    async with asyncio.TaskGroup() as group:
        streams = []
        for number, experiment in enumerate(queued):
            streams.append(group.create_task(_stream(users[number % USERS], experiment, opened)))
            await opened.acquire()
        await asyncio.sleep(3)
        api.cpu_percent()
        await asyncio.sleep(SECONDS / 3)
        idle = api.cpu_percent()
        heavy = [group.create_task(_heavy(users[n % USERS], path, answered)) for n, path in enumerate(paths)]
        times, peak = await asyncio.to_thread(_probe, url, tokens[0], api)
        assert not any(stream.done() for stream in streams)
        for task in (*streams, *heavy):
            task.cancel()
    for user in users:
        await user.aclose()
    crowd = f"{EXPLANATIONS} first explanations, {TRACES} hundred-lap traces and {STREAMS} streams"
    p95 = [f"{path} {1000 * np.percentile(taken, 95):.0f} ms" for path, taken in times.items()]
    return [
        (f"{STREAMS} idle streams, each of another experiment", f"{idle:.1f}% of a core"),
        (f"95th percentile beside {crowd}", ", ".join(p95)),
        ("Peak memory of the API with its children", f"{peak:.0f} MB"),
        (f"Answered in {SECONDS:g} s", f"{answered['explanation']} explanations, {answered['trace']} traces"),
    ]


def _listener(url):
    port = httpx.URL(url).port
    for process in psutil.Process().children(recursive=True):
        if any(link.status == "LISTEN" and link.laddr.port == port for link in process.net_connections()):
            return process
    raise LookupError(f"no child listens on port {port}")


def measure():
    with tempfile.TemporaryDirectory() as folder:
        with closing(StoreLab(Database.embedded(Path(folder) / "home"))) as lab:
            tokens = [lab.create_token(TokenRequest(user=f"user{n}")).secret for n in range(USERS)]
            learners = finish(lab, {"sweep": {"seed": list(range(EXPLANATIONS))}}).runs
            pids = finish(lab, SLOW_PID | {"sweep": {"seed": list(range(TRACES))}}).runs
            queued = [lab.submit({"seed": seed}).id for seed in range(STREAMS)]
        paths = [f"runs/{run.id}/trace?track=montreal&laps=100" for run in pids]
        paths += [f"runs/{run.id}/explain?track=simple&step=100" for run in learners]
        with serving(Command(Path(folder)), "--jobs", "0") as url:
            yield from asyncio.run(_crowd(url, tokens, _listener(url), queued, paths))
