"""A person's game of Chef's Hat in the terminal."""

import secrets
from typing import TYPE_CHECKING

import numpy as np
import typer

from redline.cards.deal import DINNER_IS_SERVED, FOOD_FIGHT, deal, is_over, new_games, winner
from redline.cards.moves import COPIES, JOKER, SEATS, action_name, card_names
from redline.cards.play import play
from redline.cards.players import Player, move_of, player_of
from redline.cards.spec import SCRIPTED, CardsSpec
from redline.cards.view import board_of, hand_of, look_at
from redline.errors import UserError
from redline.learning.policy import Policy
from redline.spec.questions import Question

if TYPE_CHECKING:
    from redline.lab import Lab

_ROLES = ("Chef", "Sous-chef", "Waiter", "Dishwasher")
_SPECIALS = {
    0: "Cards were exchanged.",
    DINNER_IS_SERVED: "Dinner is served: no exchange.",
    FOOD_FIGHT: "Food fight: the roles are reversed.",
}


class TableGame:
    def __init__(self, lab: "Lab", opponents: list[str], rules: str, seed: int | None) -> None:
        if len(opponents) not in (1, 3):
            raise UserError("name one opponent for all three seats, or three")
        self._lab, self._opponents = lab, ["", *opponents * (3 // len(opponents))]
        self._names = ["You", *(f"Seat {seat} ({self._opponents[seat]})" for seat in (1, 2, 3))]
        self._players = {name: self._load(name) for name in opponents}
        self._game = new_games(
            1, CardsSpec.checked(rules=rules).rules, secrets.randbits(32) if seed is None else seed
        )[0]
        self._last_decisions: dict[int, Question] = {}

    def _load(self, name: str) -> Player:
        return (
            SCRIPTED.index(name)
            if name in SCRIPTED
            else player_of(Policy.from_npz(self._lab.policy_file(name)))
        )

    def _position(self) -> Question:
        game = self._game
        seats, board = [(game.turn + step) % SEATS for step in (1, 2, 3)], board_of(game)
        gone = COPIES - game.counts.sum(axis=0, dtype=int) - np.bincount(board, minlength=JOKER + 1)
        return Question(
            hand=hand_of(game, game.turn),
            board=board,
            played=np.repeat(np.arange(JOKER + 1), gone).tolist(),
            others=game.sizes[seats].tolist(),
            passed=[step for step, seat in enumerate(seats, 1) if game.passed >> seat & 1],
            opening=bool(game.opening),
        )

    def _say_why(self) -> None:
        if not self._last_decisions:
            typer.echo("No stored agent has made a choice yet in this match.")
        for seat, question in self._last_decisions.items():
            typer.echo(f"{self._names[seat]}: {self._lab.explain(self._opponents[seat], question).why}")

    def _ask(self, legal: list[int]) -> int:
        game = self._game
        typer.echo(
            f"\nBoard: {card_names(board_of(game)) or 'empty'}. The others hold {game.sizes[1:].tolist()}."
        )
        typer.echo(f"Your hand: {card_names(hand_of(game, 0))}")
        choices = {str(number): action for number, action in enumerate(legal, 1)}
        typer.echo("   ".join(f"[{number}] {action_name(action)}" for number, action in choices.items()))
        while (said := typer.prompt("A number, why or quit").strip().lower()) not in choices:
            if said == "quit":
                raise typer.Exit
            if said == "why":
                self._say_why()
        return choices[said]

    def _turn(self) -> None:
        game = self._game
        seat, legal = int(game.turn), np.flatnonzero(look_at(game)[1]).tolist()
        if len(legal) == 1:
            action = legal[0]
        elif seat == 0:
            action = self._ask(legal)
        else:
            action = move_of(self._players[self._opponents[seat]], game)
            if self._opponents[seat] not in SCRIPTED and not game.finished:
                self._last_decisions[seat] = self._position()
        typer.echo(f"{self._names[seat]}: {action_name(action)}")
        play(game, action)

    def play(self) -> None:
        game = self._game
        typer.echo("Play lower cards than the board's, and at least as many. J is a joker. First out wins.")
        while not is_over(game):
            deal(game, not game.matches)
            self._last_decisions.clear()
            if game.matches:
                typer.echo(f"\n{_SPECIALS[game.special]} You are the {_ROLES[game.order.tolist().index(0)]}.")
            while game.finished < SEATS:
                self._turn()
            typer.echo(
                "\nPoints: " + ", ".join(f"{self._names[seat]} {game.scores[seat]}" for seat in game.order)
            )
        typer.echo(f"{self._names[winner(game)]} won the game.")
