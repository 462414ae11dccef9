"""Beginning a match: the deal, special actions, the exchange and the opener."""

import numpy as np

from redline.cards.moves import DECK, HAND, JOKER, SEATS
from redline.cards.play import Game, clear_board
from redline.formats.arrays import Array
from redline.kernels.jit import inlined, kernel
from redline.kernels.rng import randint, random_state

TARGET_POINTS = 15
DINNER_IS_SERVED, FOOD_FIGHT = 1, 2
CHEF, SOUS_CHEF, WAITER, DISHWASHER = range(SEATS)
_CARDS_STREAM = 2
# A bit for each seat.
_ALL_SEATS = 0b1111


def new_games(count: int, rules: str, seed: int) -> Array:
    """(count,) game records, not yet dealt, each with a random state of its own."""
    games = Game.zeros(count)
    games["faithful"] = rules == "gym-2.4"
    rng = np.random.default_rng(random_state(seed, _CARDS_STREAM))
    games["random"] = rng.integers(2**64, size=count, dtype="u8")
    return games


@inlined
def sort_slots(game: Game, seat: int) -> None:
    slot = 0
    for value in range(1, JOKER + 1):
        for _ in range(game.counts[seat, value]):
            game.slots[seat, slot] = value
            slot += 1


@inlined
def _shuffle(game: Game) -> None:
    for seat in range(SEATS):
        game.sizes[seat] = 0
        for value in range(JOKER + 1):
            game.counts[seat, value] = 0
    # Each card goes to one of the places still free, all equally likely.
    for dealt in range(len(DECK)):
        place = randint(game, len(DECK) - dealt)
        first_end = HAND - game.sizes[0]
        second_end = first_end + HAND - game.sizes[1]
        third_end = second_end + HAND - game.sizes[2]
        seat = int(place >= first_end) + int(place >= second_end) + int(place >= third_end)
        game.counts[seat, DECK[dealt]] += 1
        game.sizes[seat] += 1


@inlined
def _hand_over(game: Game, seat: int, given: int, received: int) -> None:
    game.counts[seat, given] -= 1
    game.counts[seat, received] += 1
    for slot in range(HAND):
        if game.slots[seat, slot] == given:
            game.slots[seat, slot] = received
            return


@kernel
def exchange(game: Game, chef_first: int, chef_second: int, sous_chefs: int) -> None:
    """Swap these cards for the lower roles' strongest. `slots` must hold the sorted hands as dealt."""
    chef = game.order[CHEF]
    sous_chef = game.order[SOUS_CHEF]
    waiter = game.order[WAITER]
    dishwasher = game.order[DISHWASHER]
    for upper, lower, down, up in (
        (chef, dishwasher, chef_first, int(game.slots[dishwasher, 0])),
        (chef, dishwasher, chef_second, int(game.slots[dishwasher, 1])),
        (sous_chef, waiter, sous_chefs, int(game.slots[waiter, 0])),
    ):
        _hand_over(game, upper, down, up)
        _hand_over(game, lower, up, down)
    game.unsorted = _ALL_SEATS if game.faithful else 0


@inlined
def _special_action(game: Game) -> int:
    """Whoever holds both jokers calls the one that helps them. A chef or sous-chef wants the exchange."""
    if game.faithful:
        return 0
    if game.counts[game.order[DISHWASHER], JOKER] == 2:
        return FOOD_FIGHT
    return DINNER_IS_SERVED if game.counts[game.order[WAITER], JOKER] == 2 else 0


@inlined
def _opener(game: Game) -> int:
    if game.faithful:
        seat = randint(game, SEATS)
        while game.counts[seat, JOKER] == 0:
            seat = (seat + 1) & 3
        return seat
    # One of the eleven 11s is the golden card, and its holder opens.
    golden = randint(game, 11)
    seat = 0
    while golden >= game.counts[seat, 11]:
        golden -= game.counts[seat, 11]
        seat += 1
    return seat


@kernel
def open_match(game: Game, opener: int) -> None:
    clear_board(game)
    game.turn = opener
    game.opening = True
    game.live = _ALL_SEATS
    game.finished = 0
    game.idle = 0


@inlined
def is_over(game: Game) -> bool:
    return bool(max(game.scores[0], game.scores[1], game.scores[2], game.scores[3]) >= TARGET_POINTS)


@inlined
def winner(game: Game) -> int:
    """The highest total, with ties going to the better place in the last match."""
    best = game.order[0]
    for seat in game.order:
        if game.scores[seat] > game.scores[best]:
            best = seat
    return int(best)


@kernel
def deal(game: Game, new_game: bool) -> None:
    """Begin a match. Unless it begins a game, the last one's places are its roles."""
    _shuffle(game)
    game.unsorted = 0
    game.special = 0
    if new_game:
        game.matches = 0
        game.last_discarder = 0
        for seat in range(SEATS):
            game.scores[seat] = 0
    else:
        game.special = _special_action(game)
        if game.special == FOOD_FIGHT:
            for role in range(2):
                game.order[role], game.order[3 - role] = game.order[3 - role], game.order[role]
        if game.special != DINNER_IS_SERVED:
            for seat in range(SEATS):
                sort_slots(game, seat)
            chefs = game.slots[game.order[CHEF]]
            sous_chefs = game.slots[game.order[SOUS_CHEF]]
            exchange(game, int(chefs[HAND - 2]), int(chefs[HAND - 1]), int(sous_chefs[HAND - 1]))
    open_match(game, _opener(game))
