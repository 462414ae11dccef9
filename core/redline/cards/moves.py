"""The deck and the 200 actions."""

import numpy as np

from redline.spec.limits import HAND as HAND
from redline.spec.limits import JOKER as JOKER

SEATS = 4
# How many of each value there are. Lower values are stronger.
COPIES = np.array([0, *range(1, 12), 2])
DECK = np.repeat(np.arange(JOKER + 1), COPIES).astype(np.uint8)
LONE_JOKER, PASS, ACTIONS = 198, 199, 200
# Each action's value, copies of it, and jokers.
PARTS = np.array(
    [(v, q, j) for v in range(1, JOKER) for q in range(1, v + 1) for j in range(3)]
    + [(JOKER, 0, 1), (0, 0, 0)]
)


def card_names(cards: list[int]) -> str:
    return " ".join("J" if card == JOKER else str(card) for card in cards)


def cards_of(action: int) -> list[int]:
    value, copies, jokers = PARTS[action].tolist()
    return [value] * copies + [JOKER] * jokers


def action_name(action: int) -> str:
    return "pass" if action == PASS else f"play {card_names(cards_of(action))}"
