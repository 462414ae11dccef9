"""Measuring a player against opponents, and recording one match for people to read."""

import math
import time
from collections.abc import Iterator, Mapping

import numpy as np

from redline.cards.batch_env import CardsBatchEnv
from redline.cards.deal import deal, new_games
from redline.cards.moves import SEATS
from redline.cards.play import Game, play
from redline.cards.players import Player, move_of, scripted_move
from redline.cards.spec import CardsSpec, Seating, seating_of
from redline.cards.view import new_moves
from redline.formats.arrays import Arrays
from redline.intervals import wilson
from redline.kernels.records import assign_by_name, copy_record
from redline.results import Matches

_BATCH = 5000
# Above any training seed, so that no evaluation repeats a deal from training.
_EVALUATION_SEEDS = 1 << 32


class MatchSeries:
    """Separate deals with no roles, from a random seat. It can stop after any of the player's decisions."""

    def __init__(
        self,
        spec: CardsSpec,
        players: Mapping[str, Player],
        opponents: str | Seating,
        state: Arrays | None = None,
    ) -> None:
        self._spec = spec
        self._players = players
        self._opponents = opponents
        self._scratch = new_moves()
        # Of the batches that are over.
        self._played = int(state["played"]) if state else 0
        self._wins = int(state["wins"]) if state else 0
        self._begin_batch()
        if state:
            assign_by_name(self._env.games, state["games"])
            assign_by_name(self._env.tables, state["tables"])
            self._playing = state["playing"]

    def _begin_batch(self) -> None:
        spec = self._spec
        seed = spec.seed + _EVALUATION_SEEDS * (1 + self._played)
        size = min(_BATCH, spec.evaluate.matches - self._played)
        self._env = CardsBatchEnv(spec, [seating_of(self._opponents)], self._players, size, seed, roles=False)
        self._env.clear_tables()
        self._playing = np.arange(size)

    def _play_round(self) -> None:
        """Each table plays on to the player's next decision, and that is made."""
        env = self._env
        player = self._players["self"]
        env.advance(self._playing)
        playing = self._playing = np.flatnonzero(~env.ended)
        if isinstance(player, int):
            env.tables["action"][playing] = [
                scripted_move(env.games[index], player, self._scratch) for index in playing
            ]
        elif len(playing):
            env.tables["action"][playing] = player.moves(env.rich[playing], env.masks[playing])

    def play(self, deadline: float = math.inf) -> bool:
        """At least a round, and on until `deadline` on `time.monotonic`. True once all are played."""
        while True:
            self._play_round()
            if not len(self._playing):
                self._played += len(self._env.tables)
                self._wins += int(self._env.tables["wins"].sum())
                if self._played == self._spec.evaluate.matches:
                    return True
                self._begin_batch()
            if time.monotonic() >= deadline:
                return False

    @property
    def share(self) -> float:
        """Of the matches, while some are left."""
        return (self._played + len(self._env.tables) - len(self._playing)) / self._spec.evaluate.matches

    def state(self) -> Arrays:
        """Views, which hold until the next `play`. Observations are left out, as each round renews them."""
        counts = {"played": np.array(self._played), "wins": np.array(self._wins)}
        return counts | {"games": self._env.games, "tables": self._env.tables, "playing": self._playing}

    def result(self) -> Matches:
        win_rate = self._wins / self._played
        low, high = wilson(win_rate, self._played)
        return Matches(
            opponents=self._opponents if isinstance(self._opponents, str) else ", ".join(self._opponents),
            played=self._played,
            wins=self._wins,
            win_rate=win_rate,
            low=round(low, 4),
            high=round(high, 4),
        )


def play_matches(spec: CardsSpec, players: Mapping[str, Player], opponents: str | Seating) -> Matches:
    series = MatchSeries(spec, players, opponents)
    series.play()
    return series.result()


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
