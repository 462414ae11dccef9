"""A `BatchEnv` of card tables, with the learner in one seat at each."""

from collections.abc import Mapping, Sequence
from typing import Annotated, NamedTuple

import numpy as np

from redline.cards.deal import deal, is_over, new_games, winner
from redline.cards.moves import ACTIONS, SEATS
from redline.cards.play import Game, list_moves, play, usable_jokers
from redline.cards.players import HIGHEST, Network, Player, scripted_move
from redline.cards.spec import CardsSpec, Seating
from redline.cards.view import RICH, WIDTHS, new_moves, observe
from redline.formats.arrays import Array, Arrays
from redline.kernels.jit import inlined, kernel
from redline.kernels.records import Record, array_of
from redline.kernels.rng import randint
from redline.learning.batch_env import Transition
from redline.learning.history import HISTORY_ENTRIES, EpisodeTotals, Tally, add_episodes
from redline.results import Training

# A seat's number is a script's, or this for the learner's own seat, or above it for a network.
_OWN = HIGHEST + 1
_ENDED = -1


class _Table(Record):
    seat: int
    lineup: int
    # Whose move is needed; and the move, once given.
    waiting: int
    action: int
    steps: int
    episodes: int
    wins: int
    # Games won, counted from the own seat.
    games: Annotated[Array, ("i8", SEATS)]


class _Batch(NamedTuple):
    """What the kernels work on."""

    games: Array
    tables: Array
    # (seatings, 4): the players' numbers, counted from the own seat.
    lineups: Array
    roles: bool
    # Scratch space for a list of legal moves.
    moves: Array
    obs: Array
    masks: Array


@inlined
def _play_until_needed(batch: _Batch, game: Game, table: _Table) -> int:
    """Make scripted and forced moves. Returns the number of the player who must decide, or `_ENDED`."""
    # Without roles nothing follows from the lower places, so they are not played for.
    while game.finished < (SEATS if batch.roles else 1):
        player = batch.lineups[table.lineup, (game.turn - table.seat) & 3]
        if player < _OWN:
            play(game, scripted_move(game, player, batch.moves))
        elif list_moves(game, usable_jokers(game), batch.moves) == 1:
            play(game, batch.moves[0])
        else:
            return int(player)
    return _ENDED


@kernel
def _play_on(batch: _Batch, indices: Array) -> None:
    for index in indices:
        game = batch.games[index]
        table = batch.tables[index]
        if table.waiting == _ENDED:
            new_game = not batch.roles or game.matches == 0 or is_over(game)
            if new_game:
                table.seat = randint(game, SEATS)
                table.lineup = randint(game, len(batch.lineups))
            deal(game, new_game)
        else:
            play(game, table.action)
        table.waiting = _play_until_needed(batch, game, table)
        if table.waiting != _ENDED:
            observe(game, batch.moves, batch.obs[index], batch.masks[index])
        else:
            table.episodes += 1
            table.wins += game.order[0] == table.seat
            if batch.roles and is_over(game):
                table.games[(winner(game) - table.seat) & 3] += 1


class CardsBatchEnv:
    """`size` tables of Chef's Hat. An episode is one match, and a step is one decision of the learner.

    Moves that leave no choice are made for it. Each game draws its seat and one of `seatings`, which name
    the other three `players`. With `roles`, matches form games to 15 points; without, each stands alone.
    The step that ends a match earns `spec.reward.win` for first place, and any other `spec.reward.move`.

    Attributes:
        observations: (size, width) float32, of the kind that the spec names. A view of `rich`.
        rich: (size, RICH) float32, the widest kind of observation.
        masks: (size, 200), true where an action is legal.
        games: (size,) records of the cards and scores.
        tables: (size,) records of who sits where, whose move is needed, and what has been won.
    """

    continuous = False

    def __init__(
        self,
        spec: CardsSpec,
        seatings: Sequence[Seating],
        players: Mapping[str, Player],
        size: int,
        seed: int,
        *,
        roles: bool,
    ) -> None:
        self._reward = spec.reward
        self._networks: list[Network] = []
        lineups = [[_OWN, *(self._number(players[name]) for name in seating)] for seating in seatings]
        self.rich = np.zeros((size, RICH), np.float32)
        self.observations = self.rich[:, : WIDTHS[spec.observation]]
        self.masks = np.ones((size, ACTIONS), bool)
        self.games = new_games(size, spec.rules, seed)
        self.tables = _Table.zeros(size)
        self._batch = _Batch(
            self.games, self.tables, np.array(lineups), roles, new_moves(), self.rich, self.masks
        )
        self._tally = Tally.blank(per_entry=1)
        self._history = EpisodeTotals.zeros(HISTORY_ENTRIES)

    def _number(self, player: Player) -> int:
        if isinstance(player, int):
            return player
        for number, network in enumerate(self._networks, _OWN + 1):
            if network is player:
                return number
        self._networks.append(player)
        return _OWN + len(self._networks)

    def advance(self, which: Array) -> None:
        """At these tables, make the move given or deal again, and play on to the own seat or the end."""
        while len(which):
            _play_on(self._batch, which)
            which = which[self.tables["waiting"][which] > _OWN]
            for number, network in enumerate(self._networks, _OWN + 1):
                asked = which[self.tables["waiting"][which] == number]
                if len(asked):
                    self.tables["action"][asked] = network.moves(self.rich[asked], self.masks[asked])

    @property
    def ended(self) -> Array:
        """(size,), true where a match is over and the next is not yet dealt."""
        return np.asarray(self.tables["waiting"] == _ENDED)

    def _begin_matches(self) -> None:
        while self.ended.any():
            self.advance(np.flatnonzero(self.ended))

    def clear_tables(self) -> None:
        """The next `advance` at each table deals a new game."""
        self.tables["waiting"] = _ENDED
        self.games["matches"] = 0

    def reset(self) -> None:
        self.clear_tables()
        self._begin_matches()

    def step(self, actions: Array) -> Transition:
        """Play `actions`, (size,), which must be legal. A match that ends is followed by a new deal."""
        tables = self.tables
        tables["action"] = actions
        tables["steps"] += 1
        self.advance(np.arange(len(tables)))
        ended = self.ended
        won = ended & (self.games["order"][:, 0] == tables["seat"])
        rewards = np.where(won, self._reward.win, self._reward.move)
        if count := int(ended.sum()):
            steps = int(tables["steps"][ended].sum())
            wins = int(won.sum())
            total = wins * self._reward.win + (steps - wins) * self._reward.move
            add_episodes(self._tally, self._history, count, steps, total, count - wins)
            tables["steps"][ended] = 0
            self._begin_matches()
        # Nothing follows a match's end, so the next deal may stand as what was observed.
        return Transition(rewards, ended, np.zeros_like(ended), self.observations.copy())

    def state(self) -> Arrays:
        parts = {"games": self.games, "tables": self.tables, "seen": self.rich, "masks": self.masks}
        return parts | {"tally": array_of(self._tally), "history": self._history}

    def summary(self) -> Training:
        games = self.tables["games"].sum(axis=0).tolist()
        return Training(
            episodes=self.tables["episodes"].sum(), games_won=games if self._batch.roles else None
        )

    def history(self) -> Array:
        return self._history[: self._tally.used]
