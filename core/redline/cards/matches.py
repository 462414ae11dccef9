"""Measuring a player against a table, and recording one match for people to read."""

from collections.abc import Iterator, Mapping

import numpy as np

from redline.cards.batch_env import CardsBatchEnv
from redline.cards.deal import deal, new_games
from redline.cards.moves import SEATS
from redline.cards.play import play
from redline.cards.players import Player, move_of, scripted_move
from redline.cards.spec import CardsSpec, Seating, seating_of
from redline.cards.view import new_moves
from redline.kernels.jit import Record
from redline.learning.intervals import wilson
from redline.results import Matches

_BATCH = 5000
# Above any training seed, so that no evaluation repeats a deal from training.
_EVALUATION_SEEDS = 1 << 32


def _first_places(room: CardsBatchEnv, player: Player) -> int:
    which, scratch = np.arange(len(room.tables)), new_moves()
    room.clear_tables()
    while len(which):
        room.advance(which)
        which = np.flatnonzero(~room.ended)
        if isinstance(player, int):
            room.tables["action"][which] = [
                scripted_move(room.games[index], player, scratch) for index in which
            ]
        elif len(which):
            room.tables["action"][which] = player.moves(room.rich[which], room.masks[which])
    return int(room.tables["wins"].sum())


def play_matches(spec: CardsSpec, players: Mapping[str, Player], opponents: str | Seating) -> Matches:
    """Separate deals with no roles, from a random seat."""
    played, wins = spec.evaluate.matches, 0
    for first in range(0, played, _BATCH):
        seed = spec.seed + _EVALUATION_SEEDS * (1 + first)
        room = CardsBatchEnv(
            spec, [seating_of(opponents)], players, min(_BATCH, played - first), seed, roles=False
        )
        wins += _first_places(room, players["self"])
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
) -> Iterator[tuple[Record, str, int]]:
    """Each turn's position, player and move, up to first place. The run's own player has seat 0."""
    game = new_games(1, spec.rules, number)[0]
    names = ("self", *spec.seatings[number % len(spec.seatings)])
    assert len(names) == SEATS
    deal(game, True)
    while not game.finished:
        action = move_of(players[names[game.turn]], game)
        yield game.base.copy()[0], names[game.turn], action
        play(game, action)
