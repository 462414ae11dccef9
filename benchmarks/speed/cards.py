"""The Chef's Hat engine, playing at random on one core."""

import numba
import numpy as np

from benchmarks.speed.rows import Row, per_second
from benchmarks.timing import median_seconds
from redline.cards.deal import deal, new_games
from redline.cards.moves import ACTIONS
from redline.cards.play import play
from redline.cards.players import RANDOM, scripted_move
from redline.cards.view import STANDARD, new_moves, observe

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


def _rate(width):
    parts = new_games(1, "gym-2.4", 0)[0], new_moves(), np.zeros(width, np.float32), np.zeros(ACTIONS, bool)
    return per_second(MOVES / median_seconds(lambda: play_at_random(*parts)), "moves")


def measure():
    yield Row("Chef's Hat engine, one core", "library", _rate(0))
    yield Row("The same, with observations and masks", "library", _rate(STANDARD))
