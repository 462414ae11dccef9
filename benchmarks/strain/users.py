"""Three users who keep a server busy, and carry on through its outages."""

import random
import time
from collections import Counter

import httpx

from harness.inputs import SHAPES, outline_csv
from redline.client import Client
from redline.errors import UnavailableError
from redline.results import UNFINISHED
from redline.spec.options import ImportOptions

# Specs recur, so that a run that met a fault can be compared with one that did not.
WORK = {
    "sweeper": [
        {"steps": 200_000, "sweep": {"seed": list(range(100))}},
        {"sweep": {"perception.points": [1, 2, 3], "actions": ["simple", "hard"], "seed": [0, 1]}},
        {"steps": 10**8, "sweep": {"seed": [0, 1]}},
    ],
    "learner": [
        {"car": "racer", "steps": 5_000_000},
        {"agent": {"kind": "dqn"}, "steps": 200_000},
        {"agent": {"kind": "ppo"}, "steps": 500_000},
        {"task": "chefs_hat", "steps": 200_000, "evaluate": {"matches": 500}},
    ],
    "prover": [
        {"evaluate": {"tracks": ["ring"], "simulator": "gazebo"}},
        {"simulator": "gazebo", "steps": 1000, "evaluate": {"tracks": []}},
        {"track": "ring", "reward": {"python": "smooth"}},
    ],
}


def patiently(action, *arguments):
    while True:
        try:
            return action(*arguments)
        except UnavailableError:
            time.sleep(1)


class User:
    def __init__(self, name, url, token):
        self._name, self._dice = name, random.Random(name)
        self._lab = Client(url, token)
        self._http = httpx.Client(base_url=url, headers={"Authorization": f"Bearer {token}"}, timeout=120)
        self._lab.import_track(outline_csv(SHAPES["circle"]).encode(), ImportOptions(name="ring"))
        # The number of runs in each experiment that the server accepted, and the statuses of other requests.
        self.accepted, self.answers = {}, Counter()

    def _ask(self, method, path, **options):
        try:
            answer = self._http.request(method, path, **options)
        except httpx.TransportError:
            self.answers["none"] += 1
            return None
        self.answers[answer.status_code] += 1
        return answer

    def _browse(self, experiment):
        run, step = f"runs/{experiment}-0", self._dice.randrange(500)
        pages = ["", "leaderboards", "tracks", "metrics", f"experiments/{experiment}", run]
        pages += [f"{run}/laps/0/frame?step={step}", f"api/v1/{run}/figures/steps", f"api/v1/{run}/policy"]
        rare = [f"api/v1/experiments/{experiment}/report", f"{run}/laps/0/why?step={step}"]
        self._ask("GET", self._dice.choice(rare if self._dice.random() < 0.04 else pages))

    def _submit(self):
        body = self._dice.choice(WORK[self._name])
        key = {"Idempotency-Key": str(len(self.accepted))}
        # A refusal for want of Gazebo counts as an outage too.
        while (
            not (answer := self._ask("POST", "api/v1/experiments", json=body, headers=key)) or answer.is_error
        ):
            time.sleep(1)
        self.accepted[answer.json()["id"]] = len(answer.json()["runs"])
        return answer.json()["id"]

    def work_until(self, deadline):
        while time.monotonic() < deadline:
            experiment = self._submit()
            if self._dice.random() < 0.15:
                time.sleep(3)
                patiently(self._lab.cancel, experiment)
                patiently(self._lab.resume, experiment)
            while patiently(self._lab.progress, experiment).state in UNFINISHED:
                self._browse(self._dice.choice(list(self.accepted)[-20:]))
                time.sleep(0.7)
