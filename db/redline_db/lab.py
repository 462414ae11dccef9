"""Everything that a user can ask of a store, each in its own transaction.

The simulator is imported only where it is used, so that listing and showing start quickly.
"""

from typing import TYPE_CHECKING, Any

from redline.results import Episodes, Experiment, ExperimentSummary, Lap, Progress, QTable, Run, TrackInfo
from redline.spec.experiment import parse_run, plan_experiment
from redline.spec.options import ImportOptions, LapRequest
from redline.tracks.table_file import track_csv
from redline_db import experiments, runs, tracks
from redline_db.database import Database

if TYPE_CHECKING:
    from redline.laps import Attempt, Outing
    from redline.policy import Policy


class StoreLab:
    def __init__(self, database: Database) -> None:
        self.database = database

    def submit(self, body: Any) -> Experiment:
        plan = plan_experiment(body)
        with self.database.writing() as connection:
            return experiments.read(connection, experiments.submit(connection, plan))

    def experiments(self, limit: int = 50) -> list[ExperimentSummary]:
        with self.database.reading() as connection:
            return experiments.newest(connection, limit)

    def experiment(self, experiment_id: str) -> Experiment:
        with self.database.reading() as connection:
            return experiments.read(connection, experiment_id)

    def progress(self, experiment_id: str) -> Progress:
        with self.database.reading() as connection:
            return experiments.progress(connection, experiment_id)

    def cancel(self, experiment_id: str) -> ExperimentSummary:
        with self.database.writing() as connection:
            experiments.cancel(connection, experiment_id)
            return experiments.summary(connection, experiment_id)

    def resume(self, experiment_id: str) -> ExperimentSummary:
        with self.database.writing() as connection:
            experiments.requeue(connection, experiment_id, ["cancelled", "failed"])
            return experiments.summary(connection, experiment_id)

    def delete(self, experiment_id: str) -> None:
        with self.database.writing() as connection:
            experiments.remove(connection, experiment_id)

    def run(self, run_id: str) -> Run:
        with self.database.reading() as connection:
            return runs.read(connection, run_id)

    def episodes(self, run_id: str) -> list[Episodes]:
        with self.database.reading() as connection:
            return runs.episodes(connection, runs.read(connection, run_id))

    def policy(self, run_id: str) -> "Policy":
        from redline.policy import Policy

        with self.database.reading() as connection:
            run = runs.read(connection, run_id)
            return Policy(parse_run(run.spec), runs.policy(connection, run))

    def policy_file(self, run_id: str) -> bytes:
        return self.policy(run_id).to_npz()

    def q_table(self, run_id: str) -> QTable:
        return self.policy(run_id).q_table()

    def _drive(self, run_id: str, request: LapRequest) -> tuple["Outing", "Attempt"]:
        from redline.laps import Outing
        from redline.sim.loop import FastSimulator

        policy = self.policy(run_id)
        with self.database.reading() as connection:
            track = tracks.by_name(connection, request.track)
        outing = Outing(policy, track, request)
        return outing, outing.best_attempt(FastSimulator())

    def evaluate(self, run_id: str, request: LapRequest) -> list[Lap]:
        outing, attempt = self._drive(run_id, request)
        return outing.time_laps(attempt)

    def trace(self, run_id: str, request: LapRequest) -> str:
        from redline.laps import trace_csv

        return trace_csv(self._drive(run_id, request)[1].trace)

    def import_track(self, data: bytes, options: ImportOptions) -> TrackInfo:
        from redline.tracks.importing import import_track

        track, repairs = import_track(data, options)
        info = tracks.describe(options.name, track, repairs)
        with self.database.writing() as connection:
            tracks.add(connection, info, track, replace=options.replace)
        return info

    def tracks(self) -> list[TrackInfo]:
        with self.database.reading() as connection:
            return tracks.listing(connection)

    def track(self, name: str) -> TrackInfo:
        with self.database.reading() as connection:
            return tracks.info(connection, name)

    def track_csv(self, name: str) -> str:
        with self.database.reading() as connection:
            return track_csv(tracks.by_name(connection, name))
