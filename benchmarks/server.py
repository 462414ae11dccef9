"""The container stack: the study, queue overhead, recovery, and a store of 100,000 runs."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np

from benchmarks.timing import median_seconds, seconds, whole_command
from redline.client import Client
from redline.spec.experiment import read_experiment
from redline_cli.containers import Stack
from tests.servers import Compose
from tests.support import ROOT, Command, wait_for

STUDY = ROOT / "examples" / "study.yaml"
# Copies one experiment with its results, since training them all would take hours.
_COPIES = """
CREATE TEMP TABLE copies AS SELECT 'c' || n || 'x' AS c FROM generate_series(1, {count}) n;
CREATE TEMP TABLE model AS SELECT * FROM runs WHERE experiment_id = '{id}';
INSERT INTO experiments (id, name, owner, body_sha256, swept, created_at)
  SELECT c || id, name, owner, body_sha256, swept, created_at FROM experiments, copies WHERE id = '{id}';
INSERT INTO runs (id, experiment_id, {run}) SELECT c || id, c || experiment_id, {run} FROM copies, model;
INSERT INTO results (run_id, {result}, policy, history)
  SELECT c || run_id, {result}, '', '' FROM results JOIN model ON id = run_id, copies;
INSERT INTO laps (run_id, {lap}) SELECT c || run_id, {lap} FROM laps JOIN model ON id = run_id, copies;
ANALYZE
"""


def fill_store(stack, experiment, runs=100_000):
    columns = {
        "run": "owner, spec, tracks, state, attempt, lapses, steps, train_seconds, progress",
        "result": "policy_sha256, code_version, training, matches",
        "lap": "position, record, board, seconds",
    }
    stack.sql(_COPIES.format(id=experiment.id, count=runs // len(experiment.runs) + 1, **columns))


def slow_answer(http, path):
    """The 95th percentile."""
    times = [seconds(lambda: http.get(path).raise_for_status()) for _ in range(40)]
    return f"{1000 * np.percentile(times, 95):.0f} ms"


def _complete(client, body):
    experiment = client.submit(body)
    assert list(client.watch(experiment.id))[-1].state == "succeeded"
    return experiment


def _recovery(stack, client):
    experiment = client.submit({"steps": 10**11, "sweep": {"seed": [0, 1]}}).id
    wait_for(lambda: client.experiment(experiment).counts == {"running": 2})
    worker = stack.containers("worker")[0]
    worker.kill()
    worker.start()
    query = f"SELECT max(attempt) FROM runs WHERE experiment_id = '{experiment}'"
    taken = seconds(lambda: wait_for(lambda: stack.sql(query) == "2", every=0.3))
    client.cancel(experiment)
    return f"{taken:.0f} s"


def _pages(http, url, client, study):
    cards = _complete(client, {"task": "chefs_hat", "steps": 100_000}).id
    run = f"runs/{study}-0"
    for name, path in {
        "Page: experiments": "",
        "Page: the study": f"experiments/{study}",
        "Page: a run": run,
        "Page: one of its figures": f"api/v1/{run}/figures/reward?format=svg",
        "Page: a replay": f"{run}/laps/1",
        "Page: a replay's frame": f"{run}/laps/1/frame?step=5000",
        "Page: a leaderboard": "leaderboards?track=montreal",
        "REST: explain a state": f"api/v1/{run}/explain?state=2",
        "REST: explain a step of a lap": f"api/v1/{run}/explain?track=montreal&step=9000",
        "REST: explain a hand": f"api/v1/runs/{cards}/explain?hand=2,5,5,7,8,8,9,10,10,11,11,J",
    }.items():
        http.get(f"{url}/{path}", timeout=300)
        yield f"{name} (95th percentile)", slow_answer(http, f"{url}/{path}")
    with ThreadPoolExecutor(20) as pool:
        taken = seconds(lambda: list(pool.map(lambda _: http.get(run).raise_for_status(), range(1000))))
    yield "REST: 20 clients reading runs", f"{1000 / taken:.0f} answers/s"


def measure():
    with Compose("redline-bench") as compose, tempfile.TemporaryDirectory() as folder:
        token, stack = compose.token("bench"), Stack(compose.project)
        client, redline = Client(compose.url, token), Command(Path(folder))
        embedded = min(whole_command(redline, "run", STUDY)[1] for _ in range(2))
        served = seconds(lambda: _complete(client, read_experiment(STUDY)))
        yield "The study over REST, two workers", f"{served:.1f} s", f"{embedded:.1f} s embedded"
        study = client.experiments()[0].id
        fill_store(stack, client.experiment(study))

        empty = {"steps": 1, "evaluate": {"tracks": []}}
        thousand = empty | {"sweep": {"seed": list(range(1000))}}
        each = seconds(lambda: _complete(client, thousand)) * 2 / 1000
        yield "Queue overhead per run and worker, in a sweep", f"{1000 * each:.0f} ms"

        def alone():
            experiment = client.submit(empty).id
            wait_for(lambda: client.experiment(experiment).state == "succeeded", every=0.02)

        yield "An empty run alone, from submission to result", f"{1000 * median_seconds(alone):.0f} ms"
        large = []
        submitting = seconds(lambda: large.append(client.submit(thousand)))
        client.cancel(large[0].id)
        yield "Submitting 1,000 runs", f"{submitting:.2f} s"
        http = httpx.Client(base_url=f"{compose.url}/api/v1/", headers={"Authorization": f"Bearer {token}"})
        for name, path in {
            "list": "experiments",
            "list by state": "experiments?state=failed",
            "show 54 runs": f"experiments/{study}",
            "show 1,000 runs": f"experiments/{large[0].id}",
            "show a run": f"runs/{study}-0",
            "leaderboard": "tracks/montreal/leaderboard",
        }.items():
            yield f"REST, 100,000 runs stored: {name} (95th percentile)", slow_answer(http, path)
        yield from _pages(http, compose.url, client, study)
        yield "From a worker's death until its run goes again", _recovery(stack, client)
