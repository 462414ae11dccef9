"""A match of Chef's Hat, move by move. A game is one record, so a batch of them is an array."""

from typing import Annotated, Any

from redline.cards.moves import HAND, JOKER, LONE_JOKER, PARTS, PASS, SEATS
from redline.formats.arrays import Array
from redline.kernels.jit import inlined
from redline.kernels.records import RandomState, Record

# The value of an empty board, which every card beats.
EMPTY = 13
BOARD_SLOTS = 11
# A card table that only passes would never finish. After this many empty pizzas the leader must discard.
_PATIENCE = (1, 50)


class Game(Record):
    # Whether it plays as chefshatgym 2.4 does, faults included.
    faithful: bool
    # Each hand: its copies of each value, and its size.
    counts: Annotated[Any, ("u1", (SEATS, JOKER + 1))]
    sizes: Annotated[Any, ("u1", SEATS)]
    # Hands in the order that an exchange left them, and a bit for each seat whose hand is still so.
    slots: Annotated[Any, ("u1", (SEATS, HAND))]
    unsorted: int
    board: Annotated[Any, ("u1", HAND)]
    board_value: int
    board_size: int
    turn: int
    opening: bool
    last_discarder: int
    idle: int
    discarded: bool
    # A bit for each seat.
    live: int
    passed: int
    moved: int
    # Seats from first place down, which are the next match's roles.
    order: Annotated[Any, ("u1", SEATS)]
    finished: int
    scores: Annotated[Any, ("i8", SEATS)]
    matches: int
    special: int
    random: RandomState


@inlined
def action_index(value: int, copies: int, jokers: int) -> int:
    return 3 * (value * (value - 1) // 2 + copies - 1) + jokers


@inlined
def may_pass(game: Game) -> bool:
    if game.opening:
        return bool(game.faithful)
    return bool(game.board_size > 0 or game.idle < _PATIENCE[int(game.faithful)])


@inlined
def usable_jokers(game: Game) -> int:
    held = int(game.counts[game.turn, JOKER])
    return min(held, 1) if game.faithful and not game.opening else held


@inlined
def list_moves(game: Game, jokers: int, moves: Array) -> int:
    """Write the legal actions in rising order, with up to `jokers` jokers. Returns how many there are."""
    hand = game.counts[game.turn]
    count = 0
    lowest = 11 if game.opening else 1
    for value in range(lowest, min(game.board_value, JOKER)):
        for copies in range(max(game.board_size - jokers, 1), hand[value] + 1):
            for used in range(max(game.board_size - copies, 0), jokers + 1):
                moves[count] = action_index(value, copies, used)
                count += 1
    if jokers and game.board_size == 0 and not game.opening:
        moves[count] = LONE_JOKER
        count += 1
    if may_pass(game):
        moves[count] = PASS
        count += 1
    return count


@inlined
def _next_among(seats: int, after: int) -> int:
    """The next seat whose bit is set in `seats`, or `after` if there is no other."""
    for step in range(1, SEATS):
        seat = (after + step) & 3
        if seats >> seat & 1:
            return seat
    return after


@inlined
def clear_board(game: Game) -> None:
    game.board_value = EMPTY
    game.board_size = 0
    game.passed = 0
    game.moved = 0
    game.discarded = False


@inlined
def _discard(game: Game, action: int) -> None:
    seat = game.turn
    value = PARTS[action, 0]
    copies = PARTS[action, 1]
    jokers = PARTS[action, 2]
    game.counts[seat, value] -= copies
    game.counts[seat, JOKER] -= jokers
    game.sizes[seat] -= copies + jokers
    game.board_size = copies + jokers
    game.last_discarder = seat
    game.discarded = True
    game.board_value = 0 if game.faithful and action == LONE_JOKER else value
    if game.unsorted >> seat & 1:
        laid = 0
        for card in game.slots[seat]:
            if (card == value and copies > 0) or (card == JOKER and jokers > 0):
                if card == JOKER:
                    jokers -= 1
                else:
                    copies -= 1
                game.board[laid] = card
                laid += 1
        game.unsorted &= ~(1 << seat)
    else:
        for slot in range(game.board_size):
            game.board[slot] = value if slot < copies else JOKER


@inlined
def _finish(game: Game, seat: int) -> None:
    game.order[game.finished] = seat
    game.scores[seat] += SEATS - 1 - game.finished
    game.finished += 1
    game.live &= ~(1 << seat)


@inlined
def play(game: Game, action: int) -> None:
    """Make a legal move for the seat whose turn it is. The match is over once `finished` is 4."""
    seat = game.turn
    game.moved |= 1 << seat
    game.opening = False
    if action == PASS:
        game.passed |= 1 << seat
    else:
        _discard(game, action)
        if game.sizes[seat] == 0:
            _finish(game, seat)
            if game.finished == SEATS - 1:
                _finish(game, _next_among(game.live, seat))
                game.matches += 1
                return
    still_in = game.live & ~game.passed
    yet_to_move = game.live & ~game.moved
    # Clearing the lowest bit leaves something only if two or more are set.
    several_still_in = still_in & (still_in - 1)
    if yet_to_move or several_still_in:
        game.turn = _next_among(still_in, seat)
    else:
        game.idle = 0 if game.discarded else game.idle + 1
        clear_board(game)
        game.turn = _next_among(game.live, (game.last_discarder - 1) & 3)
