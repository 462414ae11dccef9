"""Each fault strikes a sweep under way, which must still end with the policies of an undisturbed one.

A fault is a context: it strikes on entry, and is mended on exit.
"""

from contextlib import contextmanager

import pytest

from harness.command import wait_for
from harness.servers import healthy
from harness.simulation import trained
from redline.formats.arrays import fingerprint

STEPS = 50_000_000
SEEDS = [0, 1, 2]
# Only a hang should reach this, however slow the machine.
PATIENCE = 900
_RESULTS_LOCKS = "FROM pg_locks WHERE relation = 'results'::regclass"


@pytest.fixture(scope="module")
def undisturbed():
    return [fingerprint(trained(steps=STEPS, seed=seed).arrays) for seed in SEEDS]


def _await_sql(stack, condition):
    wait_for(lambda: stack.sql(f"SELECT {condition}") == "t", PATIENCE, every=0.3)


def _hold_back_results(stack):
    """No run can end until this lock goes, however quickly it trains."""
    hold = "BEGIN; LOCK results IN SHARE MODE; SELECT pg_sleep(86400)"
    stack.containers("postgres")[0].exec_run(["psql", "-U", "redline", "-c", hold], detach=True)
    _await_sql(stack, f"EXISTS (SELECT {_RESULTS_LOCKS} AND mode = 'ShareLock' AND granted)")


def _let_results_in(stack):
    stack.sql(f"SELECT pg_terminate_backend(pid) {_RESULTS_LOCKS} AND mode = 'ShareLock'")


def _await_work_to_lose(stack, experiment):
    """Both workers hold a run, and they have saved checkpoints or already wait for the lock."""
    saved = f"SELECT count(*) FROM checkpoints WHERE run_id LIKE '{experiment}-%'"
    waiting = f"SELECT count(*) {_RESULTS_LOCKS} AND NOT granted"
    running = f"SELECT count(*) FROM runs WHERE experiment_id = '{experiment}' AND state = 'running'"
    _await_sql(stack, f"({running}) = 2 AND ({saved}) + ({waiting}) >= 2")


def _attempts(stack, experiment):
    return int(stack.sql(f"SELECT max(attempt) FROM runs WHERE experiment_id = '{experiment}'"))


def _await_takeover(stack, experiment):
    wait_for(lambda: _attempts(stack, experiment) > 1, PATIENCE, every=0.5)


@contextmanager
def kill_a_worker(stack, experiment):
    worker = stack.containers("worker")[0]
    worker.kill()
    yield
    _await_takeover(stack, experiment)
    worker.start()


@contextmanager
def pause_a_worker_past_its_lease(stack, experiment):
    worker = stack.containers("worker")[0]
    worker.pause()
    yield
    _await_takeover(stack, experiment)
    worker.unpause()


@contextmanager
def cut_a_worker_off(stack, experiment):
    worker = stack.containers("worker")[0]
    (name,) = (name for name in worker.attrs["NetworkSettings"]["Networks"] if name.endswith("backend"))
    stack.docker.networks.get(name).disconnect(worker)
    yield
    _await_takeover(stack, experiment)
    stack.docker.networks.get(name).connect(worker)


@contextmanager
def wipe_redis(stack, _):
    (redis,) = stack.containers("redis")
    redis.kill()
    redis.start()
    yield


@contextmanager
def restart_postgres(stack, _):
    (postgres,) = stack.containers("postgres")
    postgres.kill()
    postgres.start()
    yield


@contextmanager
def restart_the_api(stack, _):
    stack.containers("api")[0].restart()
    yield


@contextmanager
def stop_and_start_everything(stack, _):
    for container in stack.containers():
        container.stop()
    # In no useful order, as after a reboot.
    for container in reversed(stack.containers()):
        container.start()
    yield


@pytest.mark.parametrize(
    "fault",
    [
        kill_a_worker,
        pause_a_worker_past_its_lease,
        cut_a_worker_off,
        wipe_redis,
        restart_postgres,
        restart_the_api,
        stop_and_start_everything,
    ],
)
def test_no_run_is_lost_or_changed(compose, stack, client, undisturbed, fault):
    wait_for(lambda: all(member.state == "healthy" for member in stack.status()), PATIENCE, every=1)
    _hold_back_results(stack)
    experiment = client.submit({"steps": STEPS, "sweep": {"seed": SEEDS}}).id
    _await_work_to_lose(stack, experiment)
    with fault(stack, experiment):
        wait_for(lambda: healthy(compose.url), PATIENCE, every=0.5)
        _let_results_in(stack)
    wait_for(lambda: client.experiment(experiment).state == "succeeded", PATIENCE, every=0.5)
    runs = client.experiment(experiment).runs
    assert [run.policy_sha256 for run in runs] == undisturbed
    assert [len(run.laps) for run in runs] == [2] * len(SEEDS)


def test_a_run_that_always_fails_ends_with_its_reason(stack, client):
    experiment = client.submit({"steps": 10**11}).id
    client.cancel(experiment)
    # A worker may have saved one before the run was cancelled.
    stack.sql(f"DELETE FROM checkpoints WHERE run_id = '{experiment}-0'")
    stack.sql(f"INSERT INTO checkpoints VALUES ('{experiment}-0', 0, 0, 'damaged')")
    for requeue in (client.resume, client.retry):
        requeue(experiment)
        assert list(client.watch(experiment))[-1].state == "failed"
        assert "Error" in client.run(experiment).error
