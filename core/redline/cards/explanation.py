"""A card player as a subject: success is finishing first."""

from collections.abc import Mapping

import numpy as np

from redline.cards.batch_env import CardsBatchEnv
from redline.cards.deal import new_games, open_match
from redline.cards.matches import sample_match
from redline.cards.moves import ACTIONS, COPIES, HAND, JOKER, PARTS, SEATS, action_name
from redline.cards.players import Network, Player
from redline.cards.spec import CardsSpec
from redline.cards.view import STANDARD, look_at
from redline.errors import FieldError, UserError
from redline.explain.task import ExplainableTask, StateBatch
from redline.formats.arrays import Array
from redline.kernels.records import array_of
from redline.learning.batch_env import Transition
from redline.networks import ACTOR, forward
from redline.spec.questions import Question

# Where the cards already played are not given, the answer averages this many guesses at them.
_GUESSES = 16
_VALUE, _COPIES, _JOKERS = PARTS.T


def _tally(cards: list[int] | None) -> Array:
    return np.bincount(cards or [], minlength=JOKER + 1)


def _unseen(question: Question) -> Array:
    board = question.board or []
    if len(set(board) - {JOKER}) > 1 or board == [JOKER] * 2:
        raise FieldError("board", "should be cards of one value, with or without jokers, or one joker")
    left = COPIES.copy()
    for key in ("hand", "board", "played"):
        left -= _tally(getattr(question, key))
        if left.min() < 0:
            value = int(left.argmin())
            raise FieldError(
                key, f"the deck has only {COPIES[value]} of {'the joker' if value == JOKER else value}"
            )
    return np.repeat(np.arange(JOKER + 1), left)


def _positions(rules: str, question: Question) -> Array:
    hand, board, unseen = question.hand or [], sorted(question.board or []), _unseen(question)
    even = [
        min((len(unseen) + seat) // 3, HAND if question.played is not None else len(hand))
        for seat in range(3)
    ]
    others = question.others or even
    if sum(others) > len(unseen) or (question.played is not None and sum(others) != len(unseen)):
        raise FieldError("others", f"they hold {sum(others)} cards, and {len(unseen)} are unaccounted for")
    if not all(others):
        raise FieldError("others", "someone is out of cards, so first place is already taken")
    if question.opening and (
        board or len(hand) + sum(others) < SEATS * HAND or (rules == "rulebook" and 11 not in hand)
    ):
        raise FieldError(
            "opening", "the opener has an empty board, full hands all round and, by the rulebook, an 11"
        )
    games, rng = new_games(_GUESSES, rules, 0), np.random.default_rng(0)
    for game in games:
        open_match(game, 0)
        hands = np.split(rng.permutation(unseen), np.cumsum(others))[:3]
        game.counts, game.sizes = (
            [_tally(hand), *(_tally(cards.tolist()) for cards in hands)],
            [len(hand), *others],
        )
        game.opening, game.passed = question.opening, sum(1 << seat for seat in set(question.passed or []))
        if board:
            game.board[: len(board)], game.board_size = board, len(board)
            game.board_value = 0 if game.faithful and board == [JOKER] else board[0]
            game.last_discarder = max({1, 2, 3} - set(question.passed or []), default=3)
    return games


class ExplainablePlayer(ExplainableTask):
    success, horizon, lead_in, wander = "finishing first", None, 12, 0.1

    def __init__(self, spec: CardsSpec, players: Mapping[str, Player]) -> None:
        own = players["self"]
        if not isinstance(own, Network):
            raise UserError(
                f"`{spec.agent.kind}` follows a script and weighs no choices, so no method applies to it"
            )
        self._spec, self._players, self._own = spec, players, own
        scale = getattr(spec.agent, "reward_scale", 1.0)
        self.final_reward = spec.reward.win * scale if spec.agent.has_values else None
        self.labels = [action_name(action) for action in range(ACTIONS)]

    def batch_env(self, size: int, seed: int) -> CardsBatchEnv:
        return CardsBatchEnv(self._spec, self._spec.seatings, self._players, size, seed, roles=False)

    def succeeded(self, transition: Transition) -> Array:
        return np.asarray(transition.rewards > 0)

    def _states_of(self, games: Array, seen: Array, masks: Array) -> StateBatch:
        scores = forward(self._own.arrays, ACTOR, seen[:, : self._own.width])
        legal = np.where(masks, scores, -np.inf)
        if self.final_reward is None:
            scores = np.maximum(legal - legal.max(axis=1, keepdims=True), -20) / 10
        held = games["counts"][np.arange(len(games)), games["turn"]]
        # Whole hands never repeat, so memory goes by the hand's size and the board.
        keys = (held.sum(axis=1, dtype=np.int64) * 16 + games["board_value"]) * 16 + games["board_size"]
        actions = np.broadcast_to(np.arange(ACTIONS), scores.shape)
        return StateBatch(
            np.hstack([held, seen[:, STANDARD:]]), keys, masks, legal.argmax(axis=1), scores, actions
        )

    def states_of(self, env: CardsBatchEnv, which: Array) -> StateBatch:
        return self._states_of(env.games[which], env.rich[which], env.masks[which])

    def option_features(self, features: Array, options: Array) -> Array:
        """The move, and the hand that it leaves."""
        left, rows = features[:, : JOKER + 1].copy(), np.arange(len(options))
        left[rows, _VALUE[options]] -= _COPIES[options]
        left[:, JOKER] -= _JOKERS[options]
        groups = (left > 0).sum(axis=1)
        return np.column_stack(
            [
                PARTS[options],
                _VALUE[options] == 0,
                left > 0,
                left.sum(axis=1),
                groups,
                groups == 0,
                groups == 1,
            ]
        )

    def at_games(self, games: Array) -> StateBatch:
        seen, masks = map(np.array, zip(*map(look_at, games), strict=True))
        return self._states_of(games, seen, masks)

    def at_turn(self, match: int, step: int) -> StateBatch:
        games = [game for game, _, _ in sample_match(self._spec, self._players, match)]
        own = [at for at, game in enumerate(games) if game.turn == 0]
        if step not in own:
            raise FieldError("step", f"should be one of the agent's turns: {own}")
        return self.at_games(array_of(games[step]))

    def in_position(self, question: Question) -> StateBatch:
        return self.at_games(_positions(self._spec.rules, question))
