"""What the player to move can see, as numbers. Each kind of observation is a prefix of the next."""

import numpy as np

from redline.cards.moves import ACTIONS, COPIES, HAND, JOKER, SEATS
from redline.cards.play import BOARD_SLOTS, EMPTY, Game, list_moves, usable_jokers
from redline.formats.arrays import Array
from redline.kernels.jit import inlined

PLAIN = BOARD_SLOTS + HAND
STANDARD = PLAIN + ACTIONS
_MOST_COPIES = 5
# Per value: a flag for each number of copies held, the copies in other hands, and whether it is on the board.
_PER_VALUE = _MOST_COPIES + 2
_PER_SEAT = 6
RICH = STANDARD + JOKER * _PER_VALUE + SEATS * _PER_SEAT + 4
WIDTHS = {"plain": PLAIN, "standard": STANDARD, "rich": RICH}
_BLOCKED = 2.0


@inlined
def _write_cards(game: Game, obs: Array) -> None:
    """The board and then the hand, as values over 13."""
    seat = game.turn
    obs[0] = 1.0
    for slot in range(min(game.board_size, BOARD_SLOTS)):
        obs[slot] = game.board[slot] / 13.0
    slot = PLAIN - game.sizes[seat]
    if game.unsorted >> seat & 1:
        for place in range(HAND):
            obs[slot + place] = game.slots[seat, place] / 13.0
        return
    for value in range(1, JOKER + 1):
        for _ in range(game.counts[seat, value]):
            obs[slot] = value / 13.0
            slot += 1


@inlined
def _write_rich(game: Game, obs: Array) -> None:
    """Other hands count only as a total per value, which anyone can work out from the cards played."""
    seat = game.turn
    offset = STANDARD
    groups = 0
    for value in range(1, JOKER + 1):
        held = game.counts[seat, value]
        groups += held > 0
        for copies in range(_MOST_COPIES):
            obs[offset + copies] = held > copies
        total = game.counts[0, value] + game.counts[1, value] + game.counts[2, value] + game.counts[3, value]
        obs[offset + _MOST_COPIES] = (total - held) / COPIES[value]
        obs[offset + _MOST_COPIES + 1] = game.board_value == value
        offset += _PER_VALUE
    for step in range(SEATS):
        other = (seat + step) & 3
        size = game.sizes[other]
        obs[offset] = size / 8.0
        obs[offset + 1] = size <= 2
        obs[offset + 2] = size <= 5
        obs[offset + 3] = size <= 9
        obs[offset + 4] = game.passed >> other & 1
        obs[offset + 5] = game.board_size > 0 and game.last_discarder == other
        offset += _PER_SEAT
    obs[offset] = game.board_size / 3.0
    obs[offset + 1] = game.board_value == EMPTY
    obs[offset + 2] = groups / 4.0
    obs[offset + 3] = game.finished > 0


@inlined
def observe(game: Game, moves: Array, seen: Array, mask: Array) -> None:
    """Fill an observation, (STANDARD,) or (RICH,), and the mask, (ACTIONS,). `moves` is scratch space."""
    for offset in range(len(seen)):
        seen[offset] = 0.0
    for action in range(len(mask)):
        mask[action] = False
    _write_cards(game, seen)
    if game.faithful and game.counts[game.turn, JOKER] == 2:
        for index in range(list_moves(game, 2, moves)):
            seen[PLAIN + moves[index]] = _BLOCKED
    for index in range(list_moves(game, usable_jokers(game), moves)):
        action = moves[index]
        seen[PLAIN + action] = 1.0
        mask[action] = True
    if len(seen) == RICH:
        _write_rich(game, seen)


def new_moves() -> Array:
    """Scratch space for `list_moves`, since kernels do not allocate."""
    return np.zeros(ACTIONS, np.int64)


def look_at(game: Game) -> tuple[Array, Array]:
    """One game's rich observation, (RICH,) float32, and its mask of legal actions, (ACTIONS,)."""
    obs = np.zeros(RICH, np.float32)
    mask = np.zeros(ACTIONS, bool)
    observe(game, new_moves(), obs, mask)
    return obs, mask


def hand_of(game: Game, seat: int) -> list[int]:
    return np.repeat(np.arange(JOKER + 1), game.counts[seat]).tolist()


def board_of(game: Game) -> list[int]:
    return sorted(game.board[: game.board_size].tolist())
