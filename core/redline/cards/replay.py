"""Checking recorded matches against the engine."""

import gzip
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from redline.cards.deal import exchange, is_over, new_games, open_match
from redline.cards.moves import COPIES, HAND, JOKER, SEATS
from redline.cards.play import Game, play
from redline.cards.view import PLAIN, STANDARD, board_of, hand_of, look_at
from redline.errors import UserError
from redline.spec.base import explain
from redline.spec.limits import MAX_MATCH_BYTES

Seat = Annotated[int, Field(ge=0, lt=SEATS)]
Card = Annotated[int, Field(ge=1, le=JOKER)]
Hands = Annotated[
    list[Annotated[list[Card], Field(min_length=HAND, max_length=HAND)]],
    Field(min_length=SEATS, max_length=SEATS),
]


class MismatchError(Exception):
    """A record differs from what the rules give."""


class _Turn(BaseModel):
    player: int
    action: int
    board: list[int] | None = None
    legal: list[int] | None = None
    blocked: list[int] | None = None
    obs: list[int] | None = None


class _Exchange(BaseModel):
    chef: tuple[Card, Card]
    sous_chef: tuple[Card]
    waiter: list[Card]
    dishwasher: list[Card]


class _Match(BaseModel):
    match: int
    dealt: Hands
    roles: list[int] | None = None
    exchange: _Exchange | None = None
    hands: Hands
    start: Seat
    last_discarder: int | None = None
    turns: list[_Turn]
    order: list[int]
    scores: list[int]
    game_over: bool | None = None


def _expect(what: str, recorded: Any, expected: Any) -> None:
    if recorded is not None and recorded != expected:
        raise MismatchError(f"{what}: the record has {recorded}, and the rules give {expected}")


def _check_exchange(game: Game, given: _Exchange) -> None:
    chef, sous_chef, waiter, dishwasher = (hand_of(game, seat) for seat in game.order)
    _expect("the dishwasher's cards", given.dishwasher, dishwasher[:2])
    _expect("the waiter's card", given.waiter, waiter[:1])
    for cards, hand in ((given.chef, chef), (given.sous_chef, sous_chef)):
        if any(cards.count(card) > hand.count(card) for card in cards):
            raise MismatchError(f"the exchange gives {list(cards)} from the hand {hand}")
    exchange(game, *given.chef, *given.sous_chef)


def _check_start(game: Game, match: _Match) -> None:
    game.counts = [np.bincount(hand, minlength=JOKER + 1) for hand in match.dealt]
    game.slots = np.sort(match.dealt)
    game.sizes = HAND
    game.unsorted = 0
    _expect("the copies of each card", game.counts.sum(axis=0).tolist(), COPIES.tolist())
    if match.match == 0:
        game.scores = 0
        game.matches = 0
        game.last_discarder = 0
    _expect("the match's number", match.match, int(game.matches))
    _expect("the roles", match.roles, game.order.tolist() if match.match else None)
    if game.faithful:
        _expect("whether cards are exchanged", bool(match.exchange), bool(match.match))
        _expect("the last discarder", match.last_discarder, int(game.last_discarder))
    if match.exchange:
        _check_exchange(game, match.exchange)
    if game.faithful:
        _expect("the hands", match.hands, game.slots.tolist())
    _expect("the hands", np.sort(match.hands).tolist(), [hand_of(game, seat) for seat in range(SEATS)])
    if not game.counts[match.start, JOKER if game.faithful else 11]:
        raise MismatchError(f"seat {match.start} opens without {'a joker' if game.faithful else 'an 11'}")
    open_match(game, match.start)


def _check_match(game: Game, match: _Match) -> None:
    _check_start(game, match)
    for number, turn in enumerate(match.turns, 1):
        if game.finished == SEATS:
            raise MismatchError(f"turn {number}: the match is already over")
        obs, mask = look_at(game)
        expected = {
            "player": int(game.turn),
            "board": board_of(game),
            "legal": np.flatnonzero(mask).tolist(),
            "blocked": np.flatnonzero(obs[PLAIN:STANDARD] == 2).tolist(),
            "obs": np.rint(13 * obs[:PLAIN]).astype(int).tolist(),
        }
        for name, value in expected.items():
            _expect(f"turn {number}, {name}", getattr(turn, name), value)
        if turn.action not in expected["legal"]:
            raise MismatchError(f"turn {number}: action {turn.action} is not legal")
        play(game, turn.action)
    _expect("the order", match.order, game.order[: game.finished].tolist())
    _expect("the scores", match.scores, game.scores.tolist())
    _expect("the game's end", match.game_over, is_over(game))


def _lines(path: Path) -> Iterator[bytes]:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            while line := file.readline(MAX_MATCH_BYTES + 1):
                if len(line) > MAX_MATCH_BYTES:
                    raise UserError(
                        f"{path}: a line is longer than the limit of {MAX_MATCH_BYTES // 1024:,} KiB"
                    )
                yield line.removeprefix(b"\xef\xbb\xbf")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"{path}: {error}") from None


def replay(path: Path, rules: str) -> int:
    """Play a file's matches, one to a JSON line, and count them. Raises `MismatchError` at a wrong one."""
    game = new_games(1, rules, 0)[0]
    count = 0
    for number, line in enumerate(_lines(path), 1):
        try:
            if line.strip():
                _check_match(game, _Match.model_validate_json(line))
                count += 1
        except ValidationError as error:
            raise UserError(f"line {number}: {explain(error.errors()[0])}") from None
        except MismatchError as error:
            raise MismatchError(f"line {number}, {error}") from None
    if not count:
        raise UserError(f"{path} holds no matches")
    return count
