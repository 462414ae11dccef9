"""The study through the command, with the default settings and with the published ones."""

import json
import statistics
import tempfile
from pathlib import Path

from benchmarks.timing import median_seconds, whole_command
from redline.tracks.builtin import builtin_track
from tests.support import ROOT, Command


def _results(name, runs):
    for points in (1, 2, 3):
        chosen = [run for run in runs if run["spec"]["perception"]["points"] == points]
        laps = [lap for run in chosen for lap in run["laps"]]
        done = [lap for lap in laps if lap["completed"]]
        ratios = [3 * lap["seconds"] / builtin_track(lap["track"]).length_m for lap in done]
        pairs = statistics.mean(run["training"]["table_size"] for run in chosen)
        yield (
            f"{name}, {points} point(s)",
            f"{len(done)} of {len(laps)} laps ({sum(lap['attempts'] == 1 for lap in done)} at once); ratio "
            f"{min(ratios):.3f}, {statistics.median(ratios):.3f}, {max(ratios):.3f}; {pairs:,.0f} pairs",
        )


def measure():
    with tempfile.TemporaryDirectory() as folder:
        redline = Command(Path(folder), NUMBA_CACHE_DIR=folder)
        yield "`redline --help`", f"{median_seconds(lambda: redline('--help')):.2f} s"
        for state in ("compiling", "compiled"):
            _, seconds, _ = whole_command(redline, "run", ROOT / "examples" / "quickstart.yaml")
            yield f"Quick start, {state}", f"{seconds:.1f} s"
        for name in ("study", "study-thesis"):
            output, seconds, memory = whole_command(redline, "run", ROOT / f"examples/{name}.yaml", "--json")
            yield f"`redline run examples/{name}.yaml`", f"{seconds:.1f} s, {memory:.0f} MB"
            yield from _results(name, json.loads(output)["runs"])
