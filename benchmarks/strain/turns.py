"""How long another user's short run waits for the only worker, behind work that does not want to stop."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from harness.command import wait_for
from harness.servers import Compose
from redline.client import Client

_LOOPS = "def reward(step):\n    x = step.speed\n    while x > -1:\n        x = (x + 1) % 7\n    return x\n"
_SHORT = {"steps": 50, "evaluate": {"tracks": []}}
_IN_GAZEBO = _SHORT | {"simulator": "gazebo"}
_SLOW_PID = {"kind": "pid", "speed": 0.1}
_TRACKS = [f"generated-{number}" for number in range(32)]
_LARGE_PPO = {"kind": "ppo", "hidden": [1024] * 4, "rollout": 24, "epochs": 50}
_CASES = {
    "slow laps": (
        {"agent": _SLOW_PID, "evaluate": {"tracks": _TRACKS, "direction": "both", "laps": 100}},
        _SHORT,
    ),
    "a million matches": (
        {"task": "chefs_hat", "agent": {"kind": "random"}, "evaluate": {"matches": 10**6}},
        _SHORT,
    ),
    "a reward that loops": ({"reward": {"python": "loops"}}, _SHORT),
    "a large PPO": ({"agent": _LARGE_PPO, "seconds": 600}, _SHORT),
    "100 laps in Gazebo": (
        {"agent": {"kind": "pid"}, "evaluate": {"simulator": "gazebo", "laps": 100}},
        _IN_GAZEBO,
    ),
    "training in Gazebo": (_IN_GAZEBO | {"steps": 10**6}, _IN_GAZEBO),
}
# Into the long run's work, past its loading.
_CANCEL_AFTER_SECONDS = 10.0


def _wait(holder: Client, waiter: Client, long: dict, short: dict, *, cancel: bool) -> float:
    """Seconds from the short run's submission, or from the cancel, until it runs for the last time."""
    held = holder.submit(long)
    wait_for(lambda: holder.progress(held.id).state == "running")
    waiting = waiter.submit(short)
    if cancel:
        time.sleep(_CANCEL_AFTER_SECONDS)
        holder.cancel(held.id)
    began = started = time.monotonic()
    # A run that asks for a busy simulator goes back to the queue.
    while (state := waiter.progress(waiting.id).state) in ("queued", "running"):
        started = time.monotonic() if state == "queued" else started
        time.sleep(0.02)
    assert state == "succeeded", waiter.run(waiting.id).error
    holder.delete(held.id)
    return started - began


def measure() -> Iterator[tuple[str, str]]:
    with ExitStack() as stack:
        rewards = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        rewards.chmod(0o755)
        (rewards / "loops.py").write_text(_LOOPS)
        settings = {"REDLINE_WORKERS": "1", "REDLINE_REWARDS": str(rewards)}
        compose = stack.enter_context(Compose("redline-turns", **settings))
        holder, waiter = (Client(compose.url, compose.token(name)) for name in ("holder", "waiter"))
        for name, (long, short) in _CASES.items():
            turn, cancel = (_wait(holder, waiter, long, short, cancel=each) for each in (False, True))
            yield f"A short run's wait behind {name}", f"{turn:.1f} s, or {cancel:.1f} s after a cancel"
