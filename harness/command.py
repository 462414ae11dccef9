"""Running the real command or an experiment, and waiting for a state."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness.workers import work_through

ROOT = Path(__file__).parents[1]
REDLINE = str(Path(sys.executable).with_name("redline"))
# Only a hang takes this long, however slow the machine.
PATIENCE_SECONDS = 600


def _give_children_default_signals():
    """`nohup` and `&` ignore signals, and children inherit that. A handler, by contrast, ends at `exec`."""
    signals = (signal.SIGINT, signal.SIGHUP, signal.SIGQUIT, signal.SIGTERM)
    for number in signals:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, signals)


_give_children_default_signals()


def missing(reason):
    """Skip for want of a program or server. CI installs them all, so there this fails."""
    (pytest.fail if os.environ.get("REDLINE_TEST_EVERYTHING") else pytest.skip)(reason)


def wait_for(condition, seconds=PATIENCE_SECONDS, every=0.05):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(every)
    return result


class Command:
    """The real `redline` command, with its own store and working folder."""

    def __init__(self, folder, **variables):
        self.folder = folder
        self.env = os.environ | {"REDLINE_HOME": str(folder / "home")} | variables

    def start(self, *arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([REDLINE, *map(str, arguments)], env=self.env, cwd=self.folder, **pipes)

    @contextmanager
    def running(self, *arguments):
        """Killed on leaving, so that a failed test leaves no endless run behind."""
        with self.start(*arguments) as process:
            try:
                yield process
            finally:
                process.kill()

    def __call__(self, *arguments, status=0):
        with self.running(*arguments) as process:
            out, err = process.communicate(timeout=PATIENCE_SECONDS)
        assert process.returncode == status, err
        return err if status else out

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json"))

    def file(self, content, name="experiment.yaml"):
        (self.folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
        return self.folder / name


def wait_while_running(process, condition):
    """`wait_for`, which fails at once with the command's own message if it ends first."""

    def met():
        assert process.poll() is None, process.communicate()[1]
        return condition()

    return wait_for(met)


def finish(lab, body, jobs=2):
    experiment = lab.submit(body)
    for _ in work_through(lab.database, experiment.id, jobs):
        pass
    return lab.experiment(experiment.id)
