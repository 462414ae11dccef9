"""Chef's Hat: the engine's speed, the agents' strength, and the 2021 experiment."""

import tempfile
from pathlib import Path

import numba
import numpy as np

from benchmarks.timing import median_seconds
from redline.cards.deal import deal, new_games
from redline.cards.moves import ACTIONS
from redline.cards.play import play
from redline.cards.players import RANDOM, scripted_move
from redline.cards.view import STANDARD, new_moves, observe
from tests.support import ROOT, Command

MOVES = 2_000_000


@numba.njit(_nrt=False)
def play_at_random(game, moves, seen, mask):
    deal(game, True)
    for _ in range(MOVES):
        if len(seen):
            observe(game, moves, seen, mask)
        play(game, scripted_move(game, RANDOM, moves))
        if game.finished == 4:
            deal(game, False)


def calibration_rows(redline, name, run_id):
    for method, each in redline.json("calibration", run_id).items():
        if each["ece"] is not None:
            figures = f"error {each['ece']:.3f}, Brier {each['brier']:.3f}"
            yield f"{name}: {method}", figures, f"{each['base_rate_brier']:.3f} for the base rate"


def measure():
    for label, width in (("alone", 0), ("with observations and masks", STANDARD)):
        parts = (
            new_games(1, "gym-2.4", 0)[0],
            new_moves(),
            np.zeros(width, np.float32),
            np.zeros(ACTIONS, bool),
        )
        rate = MOVES / median_seconds(lambda parts=parts: play_at_random(*parts))
        yield f"Chef's Hat moves {label}, one core", f"{rate / 1e6:.1f} M/s"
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
