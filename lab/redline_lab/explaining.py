"""Explanations of stored runs. A run's estimator is fitted at the first question, and then kept."""

import threading
from functools import cached_property

from pydantic import TypeAdapter
from sqlalchemy import select

from redline.driving.tracks.track import Track
from redline.errors import FieldError
from redline.explain.answers import answer
from redline.explain.estimator import Estimator
from redline.explain.task import ExplainableTask
from redline.formats.arrays import pack, unpack
from redline.learning.policy import Policy
from redline.results import Explanation, Method, Reliability, Turn
from redline.runtime.slow_work import Cost, announce_slow_work
from redline.spec.questions import Question
from redline.spec.run import RunSpec
from redline.tasks import TASKS
from redline.tasks.base import Drive
from redline_db.database import Database, insert_or
from redline_db.models import EstimatorRow, RunRow
from redline_lab.stored_references import StoredReferences

Report = dict[Method, Reliability]
_REPORT = TypeAdapter(Report)
# A fit takes some hundreds of megabytes, so they take turns.
_fitting = threading.Lock()
# An allowance for an estimator and its simulations.
_OWN_BYTES = 2_000_000
# A track takes this many times its points, once it is laid out as cells.
_CELLS_PER_POINT = 5


class _WeighedReferences(StoredReferences):
    """Adds up what it has handed out."""

    def __init__(self, database: Database, run_id: str, spec: RunSpec) -> None:
        super().__init__(database, run_id, spec)
        self._sizes: dict[tuple[str, str], int] = {}

    @property
    def nbytes(self) -> int:
        return sum(self._sizes.values())

    def training_track(self, name: str) -> Track:
        track = super().training_track(name)
        self._sizes["track", name] = _CELLS_PER_POINT * track.points.nbytes
        return track

    def policy(self, name: str) -> Policy:
        policy = super().policy(name)
        self._sizes["policy", name] = sum(array.nbytes for array in policy.arrays.values())
        return policy


class Explainer:
    def __init__(self, database: Database, run_id: str, policy: Policy) -> None:
        self._database = database
        self._run_id = run_id
        self._policy = policy
        self._task = TASKS[policy.spec.task]
        self._references = _WeighedReferences(database, run_id, policy.spec)
        self._fitted: tuple[Estimator, Report] | None = None

    @property
    def nbytes(self) -> int:
        return (
            _OWN_BYTES + sum(array.nbytes for array in self._policy.arrays.values()) + self._references.nbytes
        )

    @cached_property
    def _explainable(self) -> ExplainableTask:
        return self._task.explainable(self._policy, self._references)

    def _stored(self) -> tuple[Estimator, Report] | None:
        with self._database.reading() as connection:
            row = connection.execute(select(EstimatorRow).filter_by(run_id=self._run_id)).first()
        return (Estimator(unpack(row.data)), _REPORT.validate_python(row.report)) if row else None

    def _fit(self) -> tuple[Estimator, Report]:
        estimator, report = Estimator.fit(self._explainable)
        values = {
            "run_id": self._run_id,
            "data": pack(estimator.arrays),
            "report": _REPORT.dump_python(report, mode="json"),
        }
        with self._database.writing() as connection:
            if connection.scalar(select(RunRow.id).filter_by(id=self._run_id).with_for_update()):
                connection.execute(
                    insert_or(connection, EstimatorRow).values(values).on_conflict_do_nothing()
                )
        return estimator, report

    def fitted(self) -> tuple[Estimator, Report]:
        self._fitted = self._fitted or self._stored()
        if self._fitted is None:
            announce_slow_work(f"estimator.{self._run_id}", Cost.LARGE)
            with _fitting:
                self._fitted = self._stored() or self._fit()
        return self._fitted

    def match(self, number: int) -> list[Turn]:
        return self._task.sample_match(self._policy, self._references, number)

    def explain(self, question: Question, frame: bytes | None, drive: Drive) -> Explanation:
        for key in ("state", "track", "hand", "match"):
            if frame is not None and getattr(question, key) is not None:
                raise FieldError(key, "cannot be given with a frame")
        moment = self._task.moment(self._explainable, question, frame, drive)
        return answer(self._explainable, self.fitted()[0], moment, question)
