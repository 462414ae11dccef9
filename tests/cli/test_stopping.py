"""Work that will not stop by itself, through the real command and `redline serve`."""

import signal

import psutil
import pytest

from harness.command import Command, wait_for, wait_while_running
from harness.servers import is_running, serving
from redline.client import Client
from redline_db.database import Database
from redline_lab.store_lab import StoreLab

# The first computes for ever in compiled code, and the second holds the GIL once a worker reads it.
LOOPS = """
def reward(step):
    total = step.speed
    while total > -1:
        total = (total + 1) % 7
    return total
"""
HOLDS_THE_GIL = """
import multiprocessing, os, pathlib, re

if multiprocessing.parent_process():
    pathlib.Path(os.environ["BEGUN"]).touch()
    re.match("(a+)+$", "a" * 99 + "b")

def reward(step):
    return 0.0
"""
SHORT = {"steps": 2000, "evaluate": {"tracks": []}}
ENDLESS = {"steps": 10**12}


@pytest.fixture
def command(tmp_path):
    (tmp_path / "loops.py").write_text(LOOPS)
    (tmp_path / "holds.py").write_text(HOLDS_THE_GIL)
    return Command(tmp_path, REDLINE_REWARDS=str(tmp_path), BEGUN=str(tmp_path / "begun"))


@pytest.fixture
def lab(tmp_path):
    return StoreLab(Database.embedded(tmp_path / "home"), local_folder=tmp_path)


def as_user(command, url, name):
    return Client(url, command("token", "create", name).strip())


def only_run(lab):
    return lab.run(lab.experiments()[0].id)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_process_outlives_a_command_whose_reward_holds_the_gil(command, lab, number):
    with command.running("resume", lab.submit({"reward": {"python": "holds.py"}}).id) as process:
        wait_while_running(process, (command.folder / "begun").exists)
        workers = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(number)
        wait_for(lambda: process.poll() is not None and not any(map(is_running, workers)))
    assert workers
    if number == signal.SIGINT:
        assert (process.returncode, only_run(lab).state) == (130, "queued")


def test_a_reward_that_loops_past_its_budget_fails_with_the_reason(command, lab):
    command("run", command.file({"reward": {"python": "loops.py"}, "seconds": 1}), status=1)
    run = only_run(lab)
    assert (run.state, "no progress for 6 s" in run.error) == ("failed", True)


def test_a_command_replaces_a_dead_worker_and_says_so(command, lab):
    with command.running("run", command.file(ENDLESS)) as process:
        wait_while_running(process, lambda: lab.experiments() and only_run(lab).steps)
        (first,) = psutil.Process(process.pid).children()
        first.kill()
        wait_while_running(process, lambda: set(psutil.Process(process.pid).children()) - {first})
        process.send_signal(signal.SIGINT)
        assert "a worker died (Killed)" in process.communicate()[1]


@pytest.mark.parametrize("reward", ["loops", "holds"])
def test_cancelling_a_stuck_run_frees_the_only_worker(command, reward):
    with serving(command, "--jobs", "1") as url:
        first, second = as_user(command, url, "first"), as_user(command, url, "second")
        stuck = first.submit({"name": "stuck", "reward": {"python": reward}})
        wait_for(lambda: first.progress(stuck.id).state == "running")
        short = second.submit(SHORT)
        assert (
            str(second.progress(short.id).waiting) == "Place 1 in the queue, behind first's stuck (1 running)"
        )
        first.cancel(stuck.id)
        assert list(second.watch(short.id))[-1].state == "succeeded"


def test_a_server_replaces_a_dead_worker_and_lists_only_the_living(command):
    with serving(command, "--jobs", "1") as url:
        client = as_user(command, url, "user")
        (name,) = wait_for(lambda: client.status().services.get("worker"))
        experiment = client.submit(ENDLESS)
        steps = wait_for(lambda: client.run(experiment.id).steps)
        psutil.Process(int(name.removeprefix("process-"))).kill()
        wait_for(lambda: client.status().services.get("worker") != [name])
        assert len(client.status().services.get("worker")) == 1
        wait_for(lambda: client.run(experiment.id).steps > 3 * steps)
