"""Many tables at once, as seen from one seat at each. An `BatchEnv`."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from redline.cards.deal import deal, is_over, new_games, winner
from redline.cards.moves import ACTIONS, SEATS
from redline.cards.play import list_moves, play, usable_jokers
from redline.cards.players import HIGHEST, Network, Player, scripted_move
from redline.cards.spec import CardsSpec, Seating
from redline.cards.view import RICH, WIDTHS, new_moves, observe
from redline.driving.records import HISTORY_ENTRIES, add_episodes
from redline.driving.state import EPISODES, TALLY
from redline.formats.arrays import Arrays
from redline.kernels.jit import Array, Record, inlined, kernel, new_record, new_records, record_type
from redline.kernels.rng import randint
from redline.learning.batch_env import Transition
from redline.results import Training

# A seat's number is a script's, or this for the arena's own seat, or above it for a network.
_OWN = HIGHEST + 1
_ENDED = -1
_TABLE = record_type(
    seat="i8", lineup="i8",
    waiting="i8", action="i8",  # whose move is needed; and the move, once given
    steps="i8", episodes="i8", wins="i8", games=("i8", SEATS),  # games won, counted from the own seat
)  # fmt: skip


class _Tables(NamedTuple):
    games: Array
    tables: Array
    lineups: Array
    roles: bool
    moves: Array
    seen: Array
    masks: Array


@inlined
def _play_until_needed(room: _Tables, game: Record, table: Record) -> int:
    # Without roles nothing follows from the lower places, so they are not played for.
    while game.finished < (SEATS if room.roles else 1):
        player = room.lineups[table.lineup, (game.turn - table.seat) & 3]
        if player < _OWN:
            play(game, scripted_move(game, player, room.moves))
        elif list_moves(game, usable_jokers(game), room.moves) == 1:
            play(game, room.moves[0])
        else:
            return int(player)
    return _ENDED


@kernel
def _play_on(room: _Tables, which: Array) -> None:
    for index in which:
        game, table = room.games[index], room.tables[index]
        if table.waiting == _ENDED:
            new_game = not room.roles or game.matches == 0 or is_over(game)
            if new_game:
                table.seat, table.lineup = randint(game, SEATS), randint(game, len(room.lineups))
            deal(game, new_game)
        else:
            play(game, table.action)
        table.waiting = _play_until_needed(room, game, table)
        if table.waiting != _ENDED:
            observe(game, room.moves, room.seen[index], room.masks[index])
        else:
            table.episodes += 1
            table.wins += game.order[0] == table.seat
            if room.roles and is_over(game):
                table.games[(winner(game) - table.seat) & 3] += 1


class CardsBatchEnv:
    """Moves that leave no choice are made for the player, so every step is a decision."""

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
        self._reward, self._networks = spec.reward, list[Network]()
        lineups = [[_OWN, *(self._number(players[name]) for name in seating)] for seating in seatings]
        seen, self.masks = np.zeros((size, RICH), np.float32), np.ones((size, ACTIONS), bool)
        self.games, self.tables = new_games(size, spec.rules, seed), new_records(_TABLE, size)
        self._room = _Tables(self.games, self.tables, np.array(lineups), roles, new_moves(), seen, self.masks)
        self.rich, self.observations = seen, seen[:, : WIDTHS[spec.observation]]
        self._tally, self._history = new_record(TALLY, per_entry=1), new_records(EPISODES, HISTORY_ENTRIES)

    def _number(self, player: Player) -> int:
        if isinstance(player, int):
            return player
        if not any(player is known for known in self._networks):
            self._networks.append(player)
        return _OWN + 1 + [id(known) for known in self._networks].index(id(player))

    def advance(self, which: Array) -> None:
        """At these tables, make the move given or deal again, and play on to the own seat or the end."""
        while len(which):
            _play_on(self._room, which)
            which = which[self.tables["waiting"][which] > _OWN]
            for number, network in enumerate(self._networks, _OWN + 1):
                if len(asked := which[self.tables["waiting"][which] == number]):
                    self.tables["action"][asked] = network.moves(self.rich[asked], self.masks[asked])

    @property
    def ended(self) -> Array:
        return np.asarray(self.tables["waiting"] == _ENDED)

    def _begin_matches(self) -> None:
        while self.ended.any():
            self.advance(np.flatnonzero(self.ended))

    def clear_tables(self) -> None:
        """The next `advance` at each table deals a new game."""
        self.tables["waiting"], self.games["matches"] = _ENDED, 0

    def reset(self) -> None:
        self.clear_tables()
        self._begin_matches()

    def step(self, actions: Array) -> Transition:
        tables = self.tables
        tables["action"] = actions
        tables["steps"] += 1
        self.advance(np.arange(len(tables)))
        ended = self.ended
        won = ended & (self.games["order"][:, 0] == tables["seat"])
        rewards = np.where(won, self._reward.win, self._reward.move)
        if count := int(ended.sum()):
            steps, wins = int(tables["steps"][ended].sum()), int(won.sum())
            total = wins * self._reward.win + (steps - wins) * self._reward.move
            add_episodes(self._tally, self._history, count, steps, total, count - wins)
            tables["steps"][ended] = 0
            self._begin_matches()
        # Nothing follows a match's end, so the next deal may stand as what was observed.
        return Transition(rewards, ended, np.zeros_like(ended), self.observations.copy())

    def state(self) -> Arrays:
        parts = {"games": self.games, "tables": self.tables, "seen": self.rich, "masks": self.masks}
        return parts | {"tally": self._tally.base, "history": self._history}

    def summary(self) -> Training:
        games = self.tables["games"].sum(axis=0).tolist()
        return Training(episodes=self.tables["episodes"].sum(), games_won=games if self._room.roles else None)

    def history(self) -> Array:
        return self._history[: self._tally.used]
