"""The largest network runs that are accepted, in a 2 GB worker: killed, resumed and backed up."""

import tempfile
import time
from bisect import bisect_left
from pathlib import Path

from harness.command import wait_for
from harness.servers import Compose
from redline.client import Client
from redline.errors import FieldError
from redline.spec.experiment import plan_experiment
from redline_cli.backups import backup
from redline_cli.containers import Stack

PATIENCE_SECONDS = 1800
NOISY = {"perception": {"kind": "pixels"}, "sensor_noise": 0.05}
NOISY_DQN = {"kind": "dqn", "replay": 200_000, "envs": 512, "updates": 1, "batch": 32}
WIDE = [1024] * 4


def largest(body, key):
    """`body`, with the agent's `key` raised as far as is accepted."""

    def with_value(value):
        return body | {"agent": body["agent"] | {key: value}}

    def refused(value):
        try:
            plan_experiment(with_value(value))
        except FieldError:
            return True
        return False

    values = range(body["agent"][key], 10**8)
    assert not refused(values[0])
    return with_value(values[bisect_left(values, True, key=refused) - 1])


RUNS = {
    "DQN on noisy pixels": NOISY | {"agent": NOISY_DQN},
    "DQN, the largest replay": largest(NOISY | {"agent": NOISY_DQN}, "replay"),
    "PPO, the longest rollout": largest(NOISY | {"agent": {"kind": "ppo", "rollout": 32}}, "rollout"),
    "PPO, wide layers and the largest batch": largest(
        NOISY | {"agent": {"kind": "ppo", "hidden": WIDE, "batch": 8192, "envs": 8, "rollout": 1024}}, "envs"
    ),
    "DQN, the largest network": largest(
        NOISY
        | {
            "perception": {"kind": "pixels", "width": 160, "height": 120},
            "agent": {"kind": "dqn", "hidden": WIDE, "replay": 100, "batch": 256},
        },
        "replay",
    ),
    "Cards, with both rivals": largest(
        {
            "task": "chefs_hat",
            "opponents": [["ppo", "dqn", "self"]],
            "agent": {"kind": "dqn", "replay": 50_000},
        },
        "replay",
    ),
}


class Watch:
    """One run, as Postgres sees it."""

    def __init__(self, stack, run_id):
        self.stack = stack
        self.run_id = run_id
        self.store_bytes = 0
        self.checkpoint_bytes = 0
        self.lapses = 0
        self.seconds = 0.0

    def _has_saved_again(self):
        listed = """SELECT sum(length(piece.data)) FROM checkpoint_pieces piece
            WHERE piece.run_id = id AND position(sha256 IN pieces::text) > 0"""
        state, error, lapses, seconds, size, store = self.stack.sql(
            f"""SELECT state, error, lapses, coalesce(checkpoints.train_seconds, 0),
              coalesce(({listed}), 0) + coalesce(length(data), 0), pg_database_size('redline')
            FROM runs LEFT JOIN checkpoints ON run_id = id WHERE id = '{self.run_id}'"""
        ).split("|")
        assert state in ("queued", "running"), error
        self.lapses = max(self.lapses, int(lapses))
        self.checkpoint_bytes = max(self.checkpoint_bytes, int(size))
        self.store_bytes = max(self.store_bytes, int(store))
        assert float(seconds) >= self.seconds, "it began again"
        before = self.seconds
        self.seconds = float(seconds)
        return self.seconds > before

    def _steps(self):
        return int(self.stack.sql(f"SELECT steps FROM runs WHERE id = '{self.run_id}'"))

    def train(self, steps):
        goal = self._steps() + steps
        wait_for(lambda: self._steps() >= goal, PATIENCE_SECONDS, every=1)
        self._has_saved_again()

    def checkpoints(self, count, steps):
        """Large ones are minutes apart, so each is asked for by stopping the worker."""
        for _ in range(count):
            self.train(steps)
            for worker in self.stack.containers("worker"):
                worker.restart(timeout=30)
            wait_for(self._has_saved_again, PATIENCE_SECONDS, every=1)

    @property
    def attempt(self):
        return int(self.stack.sql(f"SELECT attempt FROM runs WHERE id = '{self.run_id}'"))


def _strain(stack, lab, body):
    stack.sql("VACUUM FULL")
    empty = int(stack.sql("SELECT pg_database_size('redline')"))
    experiment = lab.submit(body | {"steps": 10**10})
    watch = Watch(stack, experiment.runs[0].id)
    # Enough to replace all that it holds, so that no checkpoint shares pieces with the last.
    agent = experiment.runs[0].spec["agent"]
    steps = agent.get("replay", agent["envs"] * agent["rollout"])
    watch.checkpoints(3, steps)
    watch.train(1)
    assert (watch.attempt, watch.lapses) == (4, 0)
    for worker in stack.containers("worker"):
        worker.kill()
        worker.start()
    wait_for(lambda: watch.attempt > 4, PATIENCE_SECONDS, every=1)
    with tempfile.TemporaryDirectory() as folder:
        began = time.monotonic()
        backup(stack, Path(folder, "backup"))
        backup_seconds = time.monotonic() - began
    watch.train(1)
    # Only the kill may have cost it a lease.
    assert watch.attempt == 5
    ratio = (watch.store_bytes - empty) / watch.checkpoint_bytes
    assert ratio < 3
    lab.cancel(experiment.id)
    lab.delete(experiment.id)
    assert int(stack.sql("SELECT count(*) FROM checkpoint_pieces")) == 0
    return (
        f"checkpoints of {watch.checkpoint_bytes / 1e6:.0f} MB, Postgres {ratio:.1f} times that, "
        f"backed up in {backup_seconds:.0f} s; it resumed after a kill, and no other lease lapsed"
    )


def measure():
    with Compose("redline-largest", REDLINE_WORKER_MEMORY="2g", REDLINE_WORKERS="1") as compose:
        stack = Stack(compose.project)
        lab = Client(compose.url, compose.token("user"))
        for name, body in RUNS.items():
            yield f"In a 2 GB worker: {name}", _strain(stack, lab, body)
