"""The stack's queue, once the store holds 100,000 runs."""

import numpy as np

from benchmarks.speed.rows import Row, duration
from benchmarks.timing import seconds
from harness.command import ROOT, wait_for
from redline.spec.experiment_file import read_experiment

EMPTY = {"steps": 1, "evaluate": {"tracks": []}}


def _slow_answer(rest, path):
    return duration(np.percentile([seconds(lambda: rest.get(path)) for _ in range(60)], 95))


def _recovery(stack, client):
    experiment = client.submit({"steps": 10**11, "sweep": {"seed": [0, 1]}}).id
    wait_for(lambda: client.experiment(experiment).counts == {"running": 2})
    worker = stack.containers("worker")[0]
    worker.kill()
    worker.start()
    query = f"SELECT max(attempt) FROM runs WHERE experiment_id = '{experiment}'"
    taken = seconds(lambda: wait_for(lambda: stack.sql(query) == "2", every=0.3))
    client.cancel(experiment)
    return duration(taken)


def measure(rest):
    study = read_experiment(ROOT / "examples/study.yaml")
    yield Row("The study, on two workers", "REST", rest.time(lambda on: on.finish(study)))
    yield Row("An empty run, from submission to result", "REST", rest.time(lambda on: on.finish(EMPTY)))
    thousand = rest.finish(EMPTY | {"sweep": {"seed": list(range(1000))}}).id
    for name, path in {
        "list": "experiments",
        "list by state": "experiments?state=failed",
        "leaderboard": "tracks/montreal/leaderboard",
        "show the study": f"experiments/{rest.made.study}",
        "show 1,000 runs": f"experiments/{thousand}",
    }.items():
        yield Row(f"95th percentile: {name}", "REST", _slow_answer(rest, path))
    yield Row("From a worker's death until its run goes again", "REST", _recovery(rest.stack, rest.lab))
