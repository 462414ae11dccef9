"""Compiling the usual kernels, or loading them from the cache, before the first run needs them."""

from typing import Any

import numpy as np

import redline_trainer.agents  # noqa: F401
from redline.cards.matches import play_matches, sample_match
from redline.cards.players import HIGHEST, RANDOM
from redline.cards.spec import CardsSpec
from redline.cards.view import look_at
from redline.driving.batch_env import DrivingJob
from redline.driving.explanation import ExplainableDriver
from redline.driving.laps import LapEvaluator
from redline.driving.sensors.render import view_from
from redline.driving.simulator import FastSimulator
from redline.driving.spec import DrivingSpec
from redline.driving.tracks import CIRCUITS
from redline.driving.tracks.builtin import builtin_track
from redline.explain.trials import run_trials
from redline.learning.policy import Policy
from redline.learning.trainer import new_trainer
from redline.spec.laps import LapRequest

# Each pair of a vehicle's model and a sensor has kernels of its own. The others compile when first used.
_SPECS: tuple[dict[str, Any], ...] = (
    {"steps": 1},
    {"agent": {"kind": "pid"}},
    {"car": "racer", "steps": 1},
    {"car": "racer", "agent": {"kind": "pid"}},
)


def _warm_cards() -> None:
    spec = CardsSpec.checked(agent={"kind": "random"}, evaluate={"matches": 1})
    players = {"self": RANDOM, "random": RANDOM, "highest": HIGHEST}
    play_matches(spec, players, "random")
    for game, _, _ in sample_match(spec, players, 0):
        look_at(game)


def warm_up() -> None:
    track = builtin_track(CIRCUITS[0])
    for spec in (DrivingSpec.checked(**keys) for keys in _SPECS):
        policy = Policy(spec, {})
        if spec.learns:
            trainer = new_trainer(spec.agent, DrivingJob(spec, [track], FastSimulator()))
            trainer.train(spec.steps)
            policy = Policy(spec, trainer.policy())
            run_trials(ExplainableDriver(policy, [track]), 2, np.random.default_rng(0))
        attempt = LapEvaluator(policy, track, LapRequest(track=CIRCUITS[0])).attempt(1, FastSimulator())
        view_from(track, attempt.trace[0])
    _warm_cards()


if __name__ == "__main__":
    warm_up()
