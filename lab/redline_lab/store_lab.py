"""Everything that a user can ask of a store, each in its own transaction.

The simulator is imported only where it is used, so that listing and showing start quickly.
"""

import time
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import redline
from redline.driving.fit import require_fit
from redline.driving.tracks.table_file import track_csv
from redline.driving.tracks.track import Track
from redline.errors import NO_GAZEBO, FieldError
from redline.formats.arrays import Array
from redline.lab import Lab, evaluate_in_queue
from redline.results import (
    UNFINISHED,
    Episodes,
    Experiment,
    ExperimentSummary,
    Explanation,
    LabStatus,
    Lap,
    Method,
    Perceived,
    Placing,
    Progress,
    QTable,
    Reliability,
    Run,
    State,
    SweepSize,
    Token,
    TrackInfo,
    Training,
    Turn,
    User,
)
from redline.runtime.array_cache import ARRAYS
from redline.runtime.slow_work import announce_slow_work
from redline.runtime.version import code_version
from redline.spec.experiment import Plan, heading_of, parse_run, plan_experiment
from redline.spec.laps import LapRequest
from redline.spec.limits import DEFAULT_QUOTA
from redline.spec.options import FrameOptions, ImportOptions, Listing, Ranking, TokenRequest
from redline.spec.questions import Question
from redline_db import experiments, leaderboard, presence, runs, tokens, tracks, users
from redline_db.database import Database
from redline_db.outcome import Outcome
from redline_lab.caches import EXPLAINERS, drive_name, forget_deleted
from redline_lab.pinning import PinnedPlan, pin

if TYPE_CHECKING:
    from redline.driving.foreign.tables import ForeignTable
    from redline.driving.laps import LapEvaluator
    from redline.learning.policy import Policy
    from redline_lab.explaining import Explainer


# Whoever can open the store itself can do anything with it.
LOCAL = User(name="local", admin=True)
_POLL_SECONDS = 0.2
# More than these take a noticeable time to plan or to read.
MANY_RUNS = 500
_MANY_TRACKS = 16

# Executes the runs of the experiment with this id, and yields progress until it ends.
Runner = Callable[[Database, str], Generator[Progress, None, None]]


def _require_runnable(pinned: PinnedPlan) -> None:
    """On this machine."""
    for module in {spec.agent.requires for spec in pinned.plan.runs if spec.learns}:
        if module and not find_spec(module):
            raise ModuleNotFoundError(name=module)
    for file in pinned.rewards:
        from redline.driving.own_reward import reward_address

        reward_address(file)


def _to_store(pinned: PinnedPlan) -> experiments.NewExperiment:
    new_runs = [
        experiments.NewRun(
            spec=run.spec.model_dump(mode="json"),
            parent=run.spec.parent,
            starts_in_gazebo=run.spec.starts_in_gazebo,
            tracks=run.tracks,
            references=run.references,
        )
        for run in pinned.runs
    ]
    plan = pinned.plan
    return experiments.NewExperiment(plan.name, plan.swept, new_runs, pinned.tracks, pinned.contents)


@dataclass(frozen=True)
class StoreLab(Lab):
    """A `Lab` on a store that this process opens, acting for one user."""

    database: Database
    user: User = LOCAL
    # How many unfinished runs one user may have.
    quota: int = DEFAULT_QUOTA
    # Which ROS services are alive. Without it we go by what a server's scheduler last saw.
    survey_ros: Callable[[], dict[str, list[str]]] | None = None

    # Where a reward's file is looked for. Never set for a request, which may name only the operator's files.
    local_folder: Path | None = None
    # Without one, `watch` waits for the store's other workers.
    runner: Runner | None = None

    def close(self) -> None:
        self.database.engine.dispose()

    def _pin(self, plan: Plan) -> PinnedPlan:
        """Also finds now whatever would fail the runs later."""
        if (
            len({name for spec in plan.runs for name in (*spec.training_tracks, *spec.lap_tracks)})
            > _MANY_TRACKS
        ):
            announce_slow_work()
        with self.database.reading() as connection:
            pinned = pin(connection, plan, self.local_folder)
        if self.local_folder:
            _require_runnable(pinned)
        return pinned

    def _require_gazebo(self) -> None:
        with self.database.reading() as connection:
            alive = self.survey_ros() if self.survey_ros else presence.alive(connection)
        if not (alive.get("gazebo") and alive.get("perception")):
            raise FieldError("simulator", NO_GAZEBO)

    def _plan(self, body: Any) -> Plan:
        if heading_of(body).size > MANY_RUNS:
            announce_slow_work()
        return plan_experiment(body, cache(self.run))

    def validate(self, body: Any) -> SweepSize:
        pinned = self._pin(self._plan(body))
        return SweepSize(
            runs=len(pinned.runs),
            steps=sum(run.spec.steps for run in pinned.runs if run.spec.learns),
            swept=pinned.plan.swept,
            first_spec=pinned.runs[0].spec.model_dump(mode="json"),
        )

    def submit(self, body: Any, idempotency_key: str | None = None) -> Experiment:
        size = heading_of(body).size
        # Planning a large sweep takes a second, and a full quota need not wait for that.
        with self.database.reading() as connection:
            if not experiments.sent_before(connection, self.user, idempotency_key):
                users.check_quota(connection, self.user.name, self.quota, size)
        return self._submit(self._plan(body), idempotency_key)

    def import_policy(self, table: "ForeignTable") -> Experiment:
        policy = table.policy()
        training = Training(table_states=len(policy["states"]), table_size=int(policy["visits"].sum()))
        plan = Plan(table.name, [], [table.spec], [{}])
        return self._submit(plan, trained=Outcome.of(policy, training, code_version(redline)))

    def _submit(
        self, plan: Plan, idempotency_key: str | None = None, trained: Outcome | None = None
    ) -> Experiment:
        if any(spec.needs_gazebo for spec in plan.runs):
            self._require_gazebo()
        pinned = self._pin(plan)
        with self.database.writing() as connection:
            experiment_id = experiments.submit(connection, _to_store(pinned), self.user, idempotency_key)
            users.check_quota(connection, self.user.name, self.quota)
            if trained:
                experiments.begin_trained(connection, experiment_id, trained)
        return self.experiment(experiment_id)

    def experiments(self, listing: Listing | None = None) -> list[ExperimentSummary]:
        with self.database.reading() as connection:
            return experiments.newest(connection, listing or Listing())

    def experiment(self, experiment_id: str) -> Experiment:
        with self.database.reading() as connection:
            return experiments.read(connection, experiment_id)

    def progress(self, experiment_id: str) -> Progress:
        with self.database.reading() as connection:
            return experiments.progress(connection, experiment_id)

    def watch(self, experiment_id: str) -> Generator[Progress, None, None]:
        if self.runner:
            yield from self.runner(self.database, experiment_id)
            return
        while True:
            progress = self.progress(experiment_id)
            yield progress
            if progress.state not in UNFINISHED:
                return
            time.sleep(_POLL_SECONDS)

    def cancel(self, experiment_id: str) -> ExperimentSummary:
        with self.database.writing() as connection:
            experiments.take_charge(connection, experiment_id, self.user)
            experiments.cancel(connection, experiment_id)
            return experiments.summary(connection, experiment_id)

    def _requeue(self, experiment_id: str, *states: State) -> ExperimentSummary:
        with self.database.writing() as connection:
            owner = experiments.take_charge(connection, experiment_id, self.user)
            experiments.requeue(connection, experiment_id, states)
            users.check_quota(connection, owner, self.quota)
            return experiments.summary(connection, experiment_id)

    def resume(self, experiment_id: str) -> ExperimentSummary:
        if self.runner:
            # A dead command's leases need not run out first. Were it alive, the fence would stop it.
            return self._requeue(experiment_id, "running", "cancelled", "failed")
        return self._requeue(experiment_id, "cancelled", "failed")

    def retry(self, experiment_id: str) -> ExperimentSummary:
        return self._requeue(experiment_id, "failed")

    def delete(self, experiment_id: str) -> None:
        with self.database.writing() as connection:
            experiments.take_charge(connection, experiment_id, self.user)
            experiments.remove(connection, experiment_id)
        forget_deleted(self.database)

    def run(self, run_id: str) -> Run:
        with self.database.reading() as connection:
            return runs.read(connection, run_id)

    def episodes(self, run_id: str) -> list[Episodes]:
        with self.database.reading() as connection:
            return runs.episodes(connection, runs.read(connection, run_id))

    def policy(self, run_id: str) -> "Policy":
        from redline.learning.policy import Policy

        with self.database.reading() as connection:
            run = runs.read(connection, run_id)
            return Policy(parse_run(run.spec), runs.policy(connection, run))

    def policy_file(self, run_id: str) -> bytes:
        return self.policy(run_id).to_npz()

    def onnx_file(self, run_id: str) -> bytes:
        from redline.driving.export.driver import export_driver

        return export_driver(self.policy(run_id))

    def q_table(self, run_id: str) -> QTable:
        from redline.driving.q_table import q_table_of

        return q_table_of(self.policy(run_id))

    def _evaluator(self, run_id: str, request: LapRequest) -> "LapEvaluator":
        from redline.driving.laps import LapEvaluator

        policy = self.policy(run_id)
        track = self.track_of(run_id, request.track)
        require_fit(policy.spec, request.track, track, "track")
        return LapEvaluator(policy, track, request)

    def track_of(self, run_id: str, name: str) -> Track:
        with self.database.reading() as connection:
            return runs.track_named(connection, runs.read(connection, run_id).id, name)

    def evaluate(self, run_id: str, request: LapRequest) -> list[Lap]:
        if request.simulator != "fast":
            return evaluate_in_queue(self, run_id, request)
        announce_slow_work()
        from redline.driving.simulator import FastSimulator

        evaluator = self._evaluator(run_id, request)
        laps = evaluator.laps(FastSimulator())
        with self.database.writing() as connection:
            run = runs.read(connection, run_id)
            if self.user.admin or experiments.summary(connection, run.experiment_id).owner == self.user.name:
                runs.add_laps(connection, run.id, laps)
                return laps
        self.submit(request.as_experiment(run.id), f"{run.id} {evaluator.track.sha256} {request}")
        return laps

    def _path_chunks(self, run_id: str, request: LapRequest) -> Iterator[Array]:
        from redline.driving.simulator import FastSimulator

        if request.simulator == "fast":
            return self._evaluator(run_id, request).trace_chunks(FastSimulator())
        with self.database.reading() as connection:
            return iter([runs.gazebo_trace(connection, runs.read(connection, run_id), request)])

    def path(self, run_id: str, request: LapRequest) -> Array:
        return np.concatenate(list(self._path_chunks(run_id, request)))

    def trace_chunks(self, run_id: str, request: LapRequest) -> Iterator[str]:
        """`trace`, in pieces. A bad request is refused at the call, before the first piece."""
        from redline.driving.laps import trace_csv
        from redline.driving.spec import driving_spec

        spec = driving_spec(self.policy(run_id))
        chunks = self._path_chunks(run_id, request)

        def pieces() -> Iterator[str]:
            step = 0
            for rows in chunks:
                yield trace_csv(spec, rows, step, header=not step)
                step += len(rows)

        return pieces()

    def trace(self, run_id: str, request: LapRequest) -> str:
        return "".join(self.trace_chunks(run_id, request))

    def drive(self, run_id: str, request: LapRequest) -> tuple[Track, Array]:
        """A drive's track and `path`, kept for the next few questions about it."""
        with self.database.reading() as connection:
            run = runs.read(connection, run_id)
            track = runs.track_named(connection, run.id, request.track)
        name = drive_name(run.id, request, track.sha256)
        return track, ARRAYS.get_or_make(name, partial(self._path_chunks, run.id, request))

    def explainer(self, run_id: str) -> "Explainer":
        from redline_lab.explaining import Explainer

        run_id = self.run(run_id).require_success().id
        return EXPLAINERS.get_or_make(
            (self.database, run_id), lambda: Explainer(self.database, run_id, self.policy(run_id))
        )

    def explain(self, run_id: str, question: Question, frame: bytes | None = None) -> Explanation:
        return self.explainer(run_id).explain(question, frame, partial(self.drive, run_id))

    def calibration(self, run_id: str) -> dict[Method, Reliability]:
        return self.explainer(run_id).fitted()[1]

    def match(self, run_id: str, number: int) -> list[Turn]:
        return self.explainer(run_id).match(number)

    def perceive(self, frame: bytes, options: FrameOptions) -> Perceived:
        from redline.driving.sensors.pictures import perceive

        return perceive(frame, options.rows)

    def import_track(self, data: bytes, options: ImportOptions) -> TrackInfo:
        from redline.driving.tracks.importing import import_track

        track, repairs = import_track(data, options)
        info = tracks.describe(options.name, track, repairs)
        with self.database.writing() as connection:
            return tracks.add(connection, info, track, self.user, replace=options.replace)

    def delete_track(self, name: str) -> None:
        with self.database.writing() as connection:
            tracks.remove(connection, name, self.user)

    def tracks(self) -> list[TrackInfo]:
        with self.database.reading() as connection:
            return tracks.listing(connection)

    def track(self, name: str) -> TrackInfo:
        with self.database.reading() as connection:
            return tracks.info(connection, name)

    def geometry(self, name: str) -> Track:
        with self.database.reading() as connection:
            return tracks.by_name(connection, name)

    def track_csv(self, name: str) -> str:
        return track_csv(self.geometry(name))

    def leaderboard(self, track: str, ranking: Ranking) -> list[Placing]:
        with self.database.reading() as connection:
            return leaderboard.best_laps(connection, tracks.info(connection, track).sha256, ranking)

    def create_token(self, request: TokenRequest) -> Token:
        with self.database.writing() as connection:
            return tokens.create(connection, request, self.user)

    def tokens(self) -> list[Token]:
        with self.database.reading() as connection:
            return tokens.listing(connection, self.user)

    def revoke_token(self, token_id: str) -> None:
        with self.database.writing() as connection:
            tokens.revoke(connection, token_id, self.user)

    def status(self) -> LabStatus:
        with self.database.reading() as connection:
            return LabStatus(runs=runs.count_by_state(connection), services=presence.alive(connection))
