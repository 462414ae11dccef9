"""Steps a second on one core, beside the same learner reading rendered frames through OpenCV."""

from benchmarks.timing import median_seconds
from redline.sim.loop import FastSimulator, Simulator, advance
from redline.sim.render import render
from redline.spec.experiment import parse_run
from redline.tracks.builtin import builtin_track
from redline.vision import line_points
from redline_trainer.agents.load import new_trainer


class FramesSimulator(Simulator):
    def __init__(self, rows):
        self.rows = rows

    def advance(self, sim, until):
        moved = advance(sim, until)
        sim.readings[:] = line_points(render(sim.world.cells, sim.drive), self.rows)
        return moved


def rate(spec, simulator, steps):
    def train():
        new_trainer(spec, [builtin_track(spec.track)], simulator).train(steps)

    train()
    return steps / median_seconds(train)


def measure():
    for track, points in (("simple", 1), ("montreal", 1), ("simple", 2), ("simple", 3), ("nurburgring", 3)):
        spec = parse_run({"track": track, "perception": {"points": points}})
        ours = rate(spec, FastSimulator(), 10_000_000)
        frames = rate(spec, FramesSimulator(spec.perception.rows), 500)
        yield (
            f"Training on {track}, {points} point(s), one core",
            f"{ours / 1e6:.1f} M steps/s",
            f"{frames:,.0f} steps/s on frames",
            f"{ours / frames:,.0f}x",
        )
