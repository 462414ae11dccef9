"""How long each limit takes to refuse, under a memory cap."""

import http.client
import json
import tempfile
import time
from pathlib import Path

from harness.command import Command
from harness.inputs import SHAPES, outline_csv
from harness.limits import MEMORY_CAP, command_for, past_the_limits, refusal
from harness.servers import Compose
from redline.spec.limits import DEFAULT_QUOTA, MAX_RUNS, MAX_TRACKS_PER_USER
from redline_cli.containers import Stack

_ROUTES = {"experiment": "experiments", "track": "tracks?name=own", "frame": "perception"}


def _median_of_three(refuse, words):
    times = []
    for _ in range(3):
        began = time.perf_counter()
        message = refuse()
        times.append(time.perf_counter() - began)
        assert words in message, message
    return sorted(times)[1]


def _row(interface, times):
    slowest = sorted(times, key=times.get, reverse=True)[:3]
    return f"{len(times)} refusals by {interface}, the slowest", ", ".join(
        f"{name} {times[name]:.2f} s" for name in slowest
    )


def _by_command(cases):
    with tempfile.TemporaryDirectory() as folder:
        redline = Command(Path(folder))
        redline("list")
        for name, (kind, content, words) in cases.items():
            arguments = command_for(redline, kind, content)
            yield name, _median_of_three(lambda arguments=arguments: refusal(redline, arguments), words)


def _by_rest(cases, compose):
    token = compose.token("user")

    def send(path, content, method="POST"):
        connection = http.client.HTTPConnection(compose.url.removeprefix("http://"))
        length, body = (content, None) if isinstance(content, int) else (len(content), content)
        headers = {"Authorization": f"Bearer {token}", "Content-Length": length}
        headers |= {"Content-Type": "application/json"} if path == "policies" else {}
        connection.request(method, f"/api/v1/{path}", body, headers)
        return connection.getresponse().read().decode()

    def refused(path, content, words, method="POST"):
        return _median_of_three(lambda: send(path, content, method), words)

    for name, (kind, content, words) in cases.items():
        if kind in _ROUTES:
            yield name, refused(_ROUTES[kind], content, words)
    yield "a page of a list", refused("experiments?limit=1001", 0, "1000", "GET")
    entries = {"rows": [60], "actions": "simple", "sector_rule": "floor", "entries": [[[0], 0, 1]] * 500_000}
    yield "Q-table values", refused("policies", json.dumps(entries).encode(), "50000")

    ring = outline_csv(SHAPES["circle"]).encode()
    for number in range(MAX_TRACKS_PER_USER):
        send(f"tracks?name=ring-{number}", ring)
    yield "a user's tracks", refused("tracks?name=more", ring, "delete one")
    full = {"sweep": {"seed": list(range(100)), "steps": list(range(1, MAX_RUNS // 100 + 1))}}
    for _ in range(DEFAULT_QUOTA // MAX_RUNS):
        send("experiments", json.dumps(full).encode())
    yield "quota", refused("experiments", json.dumps(full).encode(), "quota")


def measure():
    cases = past_the_limits()
    yield _row("command", dict(_by_command(cases)))
    with Compose("redline-limits") as compose:
        compose("stop", "worker")
        Stack(compose.project).containers("api")[0].update(mem_limit=MEMORY_CAP, memswap_limit=MEMORY_CAP)
        yield _row("REST", dict(_by_rest(cases, compose)))
