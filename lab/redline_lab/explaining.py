"""Explanations of stored runs. A run's estimator is fitted at the first question, and then kept."""

import threading
from collections.abc import Callable
from functools import cached_property, lru_cache, partial
from typing import TYPE_CHECKING

from pydantic import TypeAdapter
from sqlalchemy import select

from redline.cards.explanation import ExplainablePlayer
from redline.cards.matches import sample_match
from redline.cards.moves import action_name
from redline.cards.players import Player, cast
from redline.cards.spec import CardsSpec
from redline.cards.view import board_of, hand_of
from redline.driving.explanation import ExplainableDriver
from redline.driving.sensors.pictures import read_frame
from redline.errors import FieldError, UserError
from redline.explain.answers import answer
from redline.explain.estimator import Estimator
from redline.explain.task import StateBatch
from redline.formats.arrays import Array, pack, unpack
from redline.kernels.jit import Record
from redline.results import Explanation, Method, Reliability, Turn
from redline.spec.options import LapRequest
from redline.spec.questions import Question
from redline_db import tracks
from redline_db.database import Database, insert_or
from redline_db.models import EstimatorRow, RunRow

if TYPE_CHECKING:
    from redline_lab.store_lab import StoreLab

Report = dict[Method, Reliability]
_REPORT = TypeAdapter(Report)
# A fit takes some hundreds of megabytes, so they take turns.
_fitting = threading.Lock()


class Explainer:
    def __init__(self, lab: "StoreLab", run_id: str) -> None:
        self._lab, self._run_id, self._policy = lab, run_id, lab.policy(run_id)
        self._fitted: tuple[Estimator, Report] | None = None
        # The second argument is the track's hash, since a name can be given to another track.
        self.path: Callable[[LapRequest, str], Array] = lru_cache(4)(
            lambda request, _: lab.path(run_id, request)
        )

    @cached_property
    def _players(self) -> dict[str, Player]:
        return cast(self._policy, partial(self._lab.referred_policy, self._run_id))

    @cached_property
    def _subject(self) -> ExplainablePlayer | ExplainableDriver:
        spec = self._policy.spec
        if isinstance(spec, CardsSpec):
            return ExplainablePlayer(spec, self._players)
        with self._lab.database.reading() as connection:
            hashes = connection.execute(select(RunRow.tracks).filter_by(id=self._run_id)).scalar_one()
            return ExplainableDriver(
                self._policy, [tracks.by_hash(connection, hashes[name]) for name in spec.training_tracks]
            )

    def _stored(self) -> tuple[Estimator, Report] | None:
        with self._lab.database.reading() as connection:
            row = connection.execute(select(EstimatorRow).filter_by(run_id=self._run_id)).first()
        return (Estimator(unpack(row.data)), _REPORT.validate_python(row.report)) if row else None

    def _fit(self) -> tuple[Estimator, Report]:
        estimator, report = Estimator.fit(self._subject)
        values = {
            "run_id": self._run_id,
            "data": pack(estimator.arrays),
            "report": _REPORT.dump_python(report, mode="json"),
        }
        with self._lab.database.writing() as connection:
            if connection.scalar(select(RunRow.id).filter_by(id=self._run_id).with_for_update()):
                connection.execute(
                    insert_or(connection, EstimatorRow).values(values).on_conflict_do_nothing()
                )
        return estimator, report

    def fitted(self) -> tuple[Estimator, Report]:
        self._fitted = self._fitted or self._stored()
        if self._fitted is None:
            with _fitting:
                self._fitted = self._stored() or self._fit()
        return self._fitted

    def _match(self, number: int) -> list[tuple[Record, str, int]]:
        if not isinstance(self._policy.spec, CardsSpec):
            raise UserError("this run drives a car, and plays no matches")
        return list(sample_match(self._policy.spec, self._players, number))

    def match(self, number: int) -> list[Turn]:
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
            for game, player, action in self._match(number)
        ]

    def _card_moment(self, subject: ExplainablePlayer, question: Question) -> StateBatch:
        if question.hand:
            return subject.in_position(question)
        if question.match is None or question.step is None:
            raise FieldError("hand", "this run plays Chef's Hat; give a hand, or a match and a step")
        turns = self._match(question.match)
        own = [step for step, (game, _, _) in enumerate(turns) if game.turn == 0]
        if question.step not in own:
            raise FieldError(
                "step",
                f"should be one of the agent's turns: {own}",
            )
        return subject.at_games(turns[question.step][0].base)

    def _driving_moment(
        self, subject: ExplainableDriver, question: Question, frame: bytes | None
    ) -> StateBatch:
        if frame is not None:
            return subject.at_frame(read_frame(frame), question.speed, question.turn)
        if question.state is not None:
            return subject.in_state(question.state, question.speed, question.turn)
        if question.track is None or question.step is None:
            raise FieldError("state", "this run drives; give a state, a frame, or a track and a step")
        track = self._lab.track_of(self._run_id, question.track)
        return subject.at_step(track, self.path(question.lap, track.sha256), question.step)

    def explain(self, question: Question, frame: bytes | None) -> Explanation:
        subject = self._subject
        for key in ("state", "track", "hand", "match"):
            if frame is not None and getattr(question, key) is not None:
                raise FieldError(key, "cannot be given with a frame")
        if isinstance(subject, ExplainablePlayer):
            moment = self._card_moment(subject, question)
        else:
            moment = self._driving_moment(subject, question, frame)
        return answer(subject, self.fitted()[0], moment, question)


@lru_cache(maxsize=16)
def explainer(database: Database, run_id: str) -> Explainer:
    from redline_lab.store_lab import StoreLab

    return Explainer(StoreLab(database), run_id)
