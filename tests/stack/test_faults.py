"""Each fault strikes a sweep under way, which must still end with the policies of an undisturbed one."""

import pytest

from redline.arrays import fingerprint
from tests.servers import healthy
from tests.support import trained, wait_for

STEPS, SEEDS = 50_000_000, [0, 1, 2]


@pytest.fixture(scope="module")
def undisturbed():
    return [fingerprint(trained(steps=STEPS, seed=seed).arrays) for seed in SEEDS]


def _await_takeover(stack, experiment):
    wait_for(
        lambda: stack.sql(f"SELECT max(attempt) FROM runs WHERE experiment_id = '{experiment}'") != "1",
        every=1,
    )


def kill_a_worker(stack, experiment):
    worker = stack.containers("worker")[0]
    worker.kill()
    _await_takeover(stack, experiment)
    worker.start()


def pause_a_worker_past_its_lease(stack, experiment):
    worker = stack.containers("worker")[0]
    worker.pause()
    _await_takeover(stack, experiment)
    worker.unpause()


def cut_a_worker_off(stack, experiment):
    worker = stack.containers("worker")[0]
    (name,) = (name for name in worker.attrs["NetworkSettings"]["Networks"] if name.endswith("backend"))
    stack.docker.networks.get(name).disconnect(worker)
    _await_takeover(stack, experiment)
    stack.docker.networks.get(name).connect(worker)


def wipe_redis(stack, _):
    (redis,) = stack.containers("redis")
    redis.kill()
    redis.start()


def restart_postgres(stack, _):
    (postgres,) = stack.containers("postgres")
    postgres.kill()
    postgres.start()


def restart_the_api(stack, _):
    stack.containers("api")[0].restart()


def stop_and_start_everything(stack, _):
    for container in stack.containers():
        container.stop()
    # In no useful order, as after a reboot.
    for container in reversed(stack.containers()):
        container.start()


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
    wait_for(lambda: all(member.state == "healthy" for member in stack.status()), every=1)
    experiment = client.submit({"steps": STEPS, "sweep": {"seed": SEEDS}}).id
    wait_for(lambda: client.experiment(experiment).counts.get("running") == 2)
    fault(stack, experiment)
    wait_for(lambda: healthy(compose.url), every=0.5)
    wait_for(lambda: client.experiment(experiment).state == "succeeded", every=0.5)
    runs = client.experiment(experiment).runs
    assert [run.policy_sha256 for run in runs] == undisturbed
    assert [len(run.laps) for run in runs] == [2] * len(SEEDS)


def test_a_run_that_always_fails_ends_with_its_reason(stack, client):
    experiment = client.submit({"steps": 10**11}).id
    client.cancel(experiment)
    stack.sql(f"INSERT INTO checkpoints VALUES ('{experiment}-0', 0, 0, 'damaged')")
    for requeue in (client.resume, client.retry):
        requeue(experiment)
        assert list(client.watch(experiment))[-1].state == "failed"
        assert "Error" in client.run(experiment).error
