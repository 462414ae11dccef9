"""A run needs more memory than its worker has."""

import time

from harness.servers import Compose
from redline.client import Client
from redline_cli.containers import Stack

HUNGRY = {
    "perception": {"kind": "pixels", "width": 160, "height": 120},
    "agent": {"kind": "dqn", "replay": 6000},
    "steps": 2000,
    "evaluate": {"tracks": []},
}


def measure():
    compose = Compose("redline-memory")
    compose.env["REDLINE_WORKER_MEMORY"] = "500m"
    with compose:
        lab, began = Client(compose.url, compose.token("user")), time.monotonic()
        hungry, modest = lab.submit(HUNGRY).id, lab.submit({"sweep": {"seed": list(range(50))}}).id
        assert list(lab.watch(modest))[-1].state == "succeeded"
        assert list(lab.watch(hungry))[-1].state == "failed" and "memory" in lab.run(hungry).error
        failed_after = time.monotonic() - began
        assert not any(member.restarts for member in Stack(compose.project).status())
        compose("up", "--detach", "--wait", "worker", REDLINE_WORKER_MEMORY="4g")
        lab.retry(hungry)
        assert list(lab.watch(hungry))[-1].state == "succeeded"
        yield (
            "A run outgrows a 500 MB worker",
            f"it alone fails, with the reason, after {failed_after:.0f} s; `retry` works with 4 GB",
        )
