"""Steps a second on one core, beside the same learner reading rendered frames through OpenCV."""

import redline_trainer.agents  # noqa: F401
from benchmarks.speed.inputs import WIDE_TABLE
from benchmarks.speed.rows import Row, per_second
from benchmarks.timing import median_seconds
from harness.command import ROOT
from redline.driving.batch_env import DrivingJob
from redline.driving.sensors.render import render
from redline.driving.sensors.vision import line_points
from redline.driving.simulator import FastSimulator, Simulator
from redline.driving.step import advance
from redline.driving.tracks.builtin import builtin_track
from redline.learning.trainer import new_trainer
from redline.spec.experiment import parse_run
from redline.spec.reward_files import read_reward

TABLES = {
    "1 point": {},
    "1 point, montreal": {"track": "montreal"},
    "3 points": {"perception": {"points": 3}},
    "3 points, nurburgring": {"track": "nurburgring", "perception": {"points": 3}},
    "5 rows, 25 actions": WIDE_TABLE,
    "a Python reward": {"reward": {"python": "rewards/smooth.py"}},
}


class FramesSimulator(Simulator):
    def __init__(self, rows):
        self.rows = rows

    def advance(self, sim, until):
        moved = advance(sim, until)
        sim.readings[:] = line_points(
            render(sim.world.cells, sim.state.car, sim.state.episode.cell), self.rows
        )
        return moved


def rate(spec, simulator, steps):
    reward = spec.reward.python and read_reward(spec.reward.python, ROOT)

    def train():
        new_trainer(spec.agent, DrivingJob(spec, [builtin_track(spec.track)], simulator, reward)).train(steps)

    train()
    return steps / median_seconds(train)


def measure():
    for name, keys in TABLES.items():
        spec = parse_run(keys)
        ours = rate(spec, FastSimulator(), 10_000_000)
        frames = rate(spec, FramesSimulator(spec.perception.rows), 500)
        peer = f"{per_second(frames)} on frames"
        yield Row(f"Q-learning on one core: {name}", "library", per_second(ours), "", peer, ours / frames)
