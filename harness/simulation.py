"""Training and driving in the fast simulator, with no store."""

import numpy as np

import redline_trainer.agents  # noqa: F401
from redline.driving.batch_env import DrivingJob
from redline.driving.episodes import place
from redline.driving.laps import LapEvaluator
from redline.driving.setup import build_world, new_simulation
from redline.driving.simulator import FastSimulator
from redline.driving.tracks.builtin import builtin_track
from redline.learning.policy import Policy
from redline.learning.trainer import new_trainer
from redline.spec.experiment import parse_run
from redline.spec.laps import LapRequest


def trainer_for(**given):
    spec = parse_run(given)
    tracks = [builtin_track(name) for name in spec.training_tracks]
    return spec, new_trainer(spec.agent, DrivingJob(spec, tracks, FastSimulator()))


def trained(**given):
    if not (spec := parse_run(given)).learns:
        return Policy(spec, {})
    spec, trainer = trainer_for(**given)
    trainer.train(spec.steps)
    return Policy(spec, trainer.policy())


def drive_laps(policy, track, **options):
    return LapEvaluator(policy, track, LapRequest(track="any", **options)).laps(FastSimulator())


def simulation(track, **given):
    spec = parse_run(given)
    return new_simulation(spec, build_world(spec, [track]), seed=0)


def random_poses(sim, count, seed=0, offset=1.0, heading=0.8):
    """Stand the car at one seeded pose after another, facing either way."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        sim.state.episode.direction = rng.choice([-1.0, 1.0])
        index = rng.integers(sim.world.spans[0].count)
        place(sim.world, sim.state, index, rng.uniform(-offset, offset), rng.uniform(-heading, heading))
        yield sim.state
