"""Measuring a player against opponents, and recording one match for people to read."""

from collections.abc import Iterator, Mapping

import numpy as np

from redline.cards.batch_env import CardsBatchEnv
from redline.cards.deal import deal, new_games
from redline.cards.moves import SEATS
from redline.cards.play import Game, play
from redline.cards.players import Player, move_of, scripted_move
from redline.cards.spec import CardsSpec, Seating, seating_of
from redline.cards.view import new_moves
from redline.kernels.records import copy_record
from redline.learning.intervals import wilson
from redline.results import Matches

_BATCH = 5000
# Above any training seed, so that no evaluation repeats a deal from training.
_EVALUATION_SEEDS = 1 << 32


def _count_wins(env: CardsBatchEnv, player: Player) -> int:
    """Play one match at each table, and count those that the player wins."""
    playing = np.arange(len(env.tables))
    scratch = new_moves()
    env.clear_tables()
    while len(playing):
        env.advance(playing)
        playing = np.flatnonzero(~env.ended)
        if isinstance(player, int):
            env.tables["action"][playing] = [
                scripted_move(env.games[index], player, scratch) for index in playing
            ]
        elif len(playing):
            env.tables["action"][playing] = player.moves(env.rich[playing], env.masks[playing])
    return int(env.tables["wins"].sum())


def play_matches(spec: CardsSpec, players: Mapping[str, Player], opponents: str | Seating) -> Matches:
    """Separate deals with no roles, from a random seat."""
    played = spec.evaluate.matches
    wins = 0
    for first in range(0, played, _BATCH):
        seed = spec.seed + _EVALUATION_SEEDS * (1 + first)
        size = min(_BATCH, played - first)
        env = CardsBatchEnv(spec, [seating_of(opponents)], players, size, seed, roles=False)
        wins += _count_wins(env, players["self"])
    low, high = wilson(wins / played, played)
    name = opponents if isinstance(opponents, str) else ", ".join(opponents)
    return Matches(
        opponents=name,
        played=played,
        wins=wins,
        win_rate=wins / played,
        low=round(low, 4),
        high=round(high, 4),
    )


def sample_match(
    spec: CardsSpec, players: Mapping[str, Player], number: int
) -> Iterator[tuple[Game, str, int]]:
    """Each turn's position, player and move, up to first place. The run's own player has seat 0."""
    game = new_games(1, spec.rules, number)[0]
    names = ("self", *spec.seatings[number % len(spec.seatings)])
    assert len(names) == SEATS
    deal(game, True)
    while not game.finished:
        name = names[game.turn]
        action = move_of(players[name], game)
        position = copy_record(game)
        yield position, name, action
        play(game, action)
