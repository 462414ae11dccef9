"""`task: chefs_hat`."""

import time
from collections.abc import Iterator

import numpy as np

from redline.cards.explanation import ExplainablePlayer
from redline.cards.matches import MatchSeries, sample_match
from redline.cards.moves import action_name
from redline.cards.players import Player, cast
from redline.cards.spec import CARD_AGENTS, CardsSpec
from redline.cards.trainer import CardTrainer
from redline.cards.view import board_of, hand_of
from redline.driving.simulators import Simulators
from redline.errors import FieldError
from redline.explain.task import StateBatch
from redline.learning.policy import Policy
from redline.learning.trainer import Trainer
from redline.results import Run, Turn
from redline.spec.questions import Question
from redline.tasks.base import SLICE_SECONDS, Curve, Drive, References, Scores, Task


def _spec_of(policy: Policy) -> CardsSpec:
    assert isinstance(policy.spec, CardsSpec)
    return policy.spec


class CardsTask(Task):
    best_run_rule = "the one with the highest mean win rate over its opponents"
    has_sample_matches = True

    def trainer(
        self, spec: CardsSpec, references: References, simulators: Simulators
    ) -> tuple[Trainer, None]:
        return CardTrainer(spec, references.policy), None

    def evaluate(
        self, policy: Policy, scores: Scores, references: References, simulators: Simulators
    ) -> Iterator[float]:
        spec = _spec_of(policy)
        lineups = spec.evaluate.opponents
        played = len(scores.matches)
        if played == len(lineups):
            yield 1.0
        players: dict[str, Player] = {}
        for before, opponents in enumerate(lineups[played:], played):
            yield (before + float(scores.cursor.get("share", 0))) / len(lineups)
            players = players or cast(policy, references.policy)
            series = MatchSeries(spec, players, opponents, scores.cursor)
            while not series.play(time.monotonic() + SLICE_SECONDS):
                scores.cursor = series.state() | {"share": np.array(series.share)}
                yield (before + series.share) / len(lineups)
            scores.matches.append(series.result())
            scores.cursor = {}

    def explainable(self, policy: Policy, references: References) -> ExplainablePlayer:
        return ExplainablePlayer(_spec_of(policy), cast(policy, references.policy))

    def moment(
        self, explainable: ExplainablePlayer, question: Question, frame: bytes | None, drive: Drive
    ) -> StateBatch:
        if question.hand:
            return explainable.in_position(question)
        if question.match is None or question.step is None:
            raise FieldError("hand", "this run plays Chef's Hat; give a hand, or a match and a step")
        return explainable.at_turn(question.match, question.step)

    def sample_match(self, policy: Policy, references: References, number: int) -> list[Turn]:
        return [
            Turn(
                seat=game.turn,
                player=player,
                hand=hand_of(game, 0),
                board=board_of(game),
                sizes=game.sizes.tolist(),
                action=action,
                label=action_name(action),
            )
            for game, player, action in sample_match(
                _spec_of(policy), cast(policy, references.policy), number
            )
        ]

    def setting(self, run: Run) -> str:
        return f"at Chef's Hat ({run.spec['rules']})"

    def curves(self, run: Run) -> dict[str, Curve]:
        return {
            "success": Curve(
                "Probability of success over training",
                "Matches finished first (%)",
                lambda each: 100 - 100 * each.failures / each.episodes,
            ),
            "steps": Curve("Steps per episode", "Decisions per match", lambda each: each.mean_steps),
        }

    def shows_reliability(self, run: Run) -> bool:
        return CARD_AGENTS[run.spec["agent"]["kind"]].learns
