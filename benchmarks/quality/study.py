"""The study through the command, with the default settings and with the published ones."""

import statistics
import tempfile
from pathlib import Path

from harness.command import ROOT, Command
from redline.driving.reference import Conditions, reference_pid
from redline.driving.tracks.builtin import builtin_track
from redline.spec.laps import VEHICLES


def _ratio(lap):
    tuned = reference_pid(builtin_track(lap["track"]), Conditions("planar", VEHICLES["planar"].top_speed))
    return lap["seconds"] / tuned.seconds


def _results(name, runs):
    every = [lap["completed"] for run in runs for lap in run["laps"]]
    yield name, f"{sum(every)} of {len(every)} laps, from {runs[0]['steps']:,} steps each"
    for points in (1, 2, 3):
        chosen = [run for run in runs if run["spec"]["perception"]["points"] == points]
        laps = [lap for run in chosen for lap in run["laps"]]
        done = [lap for lap in laps if lap["completed"]]
        ratios = [_ratio(lap) for lap in done]
        pairs = statistics.mean(run["training"]["table_size"] for run in chosen)
        yield (
            f"{name}, {points} point(s)",
            f"{len(done)} of {len(laps)} laps ({sum(lap['attempts'] == 1 for lap in done)} at once); ratio "
            f"{min(ratios):.3f}, {statistics.median(ratios):.3f}, {max(ratios):.3f}; {pairs:,.0f} pairs",
        )


def measure():
    with tempfile.TemporaryDirectory() as folder:
        for name in ("study", "study-thesis"):
            yield from _results(
                name, Command(Path(folder)).json("run", ROOT / f"examples/{name}.yaml")["runs"]
            )
