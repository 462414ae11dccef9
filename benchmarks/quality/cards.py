"""Chef's Hat: the agents' strength, their explanations, and the 2021 experiment."""

import tempfile
from pathlib import Path

from harness.command import ROOT, Command


def calibration_rows(redline, name, run_id):
    for method, each in redline.json("calibration", run_id).items():
        if each["ece"] is not None:
            figures = f"error {each['ece']:.3f}, Brier {each['brier']:.3f}"
            yield f"{name}: {method}", figures, f"{each['base_rate_brier']:.3f} for the base rate"


def measure():
    with tempfile.TemporaryDirectory() as folder:
        redline = Command(Path(folder))
        for run in redline.json("run", ROOT / "examples/chefs-hat.yaml")["runs"]:
            name = f"Chef's Hat, {run['spec']['agent']['kind']}"
            rates = ", ".join(
                f"{each['win_rate']:.1%} against {each['opponents']}" for each in run["matches"]
            )
            yield name, f"trained {run['train_seconds']:.0f} s; {rates}"
            yield from calibration_rows(redline, name, run["id"])
        for run in redline.json("run", ROOT / "examples/chefs-hat-2021.yaml")["runs"]:
            yield f"The 2021 experiment, {run['spec']['games']} games", str(run["training"]["games_won"])
        for name, body in (("Q-table", {}), ("Racer", {"car": "racer", "track": "nurburgring"})):
            yield from calibration_rows(redline, name, redline.json("run", redline.file(body))["id"])
