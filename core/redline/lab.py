"""Everything that a user can ask of a lab, whether it is embedded or on a server."""

from collections.abc import Generator
from typing import TYPE_CHECKING, Any, Protocol

from redline.driving.tracks.track import Track
from redline.formats.arrays import Array
from redline.results import (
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
    SweepSize,
    Token,
    TrackInfo,
    Turn,
)
from redline.spec.laps import LapRequest
from redline.spec.options import FrameOptions, ImportOptions, Listing, Ranking, TokenRequest
from redline.spec.questions import Question

if TYPE_CHECKING:
    from redline.driving.foreign.tables import ForeignTable


class Lab(Protocol):
    """Implemented by `redline.client.Client` and `redline_lab.store_lab.StoreLab`.

    Where a run's id is asked for, that of an experiment with one run will do. Both raise the same errors,
    from `redline.errors`:

    - `FieldError`: a key is wrong, and `field` names it.
    - `NotFoundError`: nothing has that id or name.
    - `ConflictError`: the request clashes with what is stored, as when a run has no result yet.
    - `ForbiddenError`: only the owner or an admin may do that.
    - `UnavailableError`: the store or the server cannot be reached, or the server stays too busy.
    """

    def validate(self, body: Any) -> SweepSize:
        """Check an experiment, as the mapping that its file holds, and count its runs. Stores nothing."""

    def submit(self, body: Any, idempotency_key: str | None = None) -> Experiment:
        """Queue an experiment's runs, and return at once.

        Sending a key again returns the experiment that it made, or raises `ConflictError` if the body
        differs. `QuotaError` if the user would have too many unfinished runs.
        """

    def import_policy(self, table: "ForeignTable") -> Experiment:
        """Queue an experiment of one run, which has another tool's Q-table and only times it."""

    def watch(self, experiment_id: str) -> Generator[Progress, None, None]:
        """Yield progress until the experiment ends. The last item has its final state.

        An embedded lab executes the runs meanwhile, and closing the generator checkpoints and requeues
        them. A server carries on whether or not anyone watches.
        """

    def experiments(self, listing: Listing | None = None) -> list[ExperimentSummary]:
        """One page of experiments, newest first."""

    def experiment(self, experiment_id: str) -> Experiment:
        """An experiment with all its runs."""

    def progress(self, experiment_id: str) -> Progress:
        """How far an experiment has come now."""

    def cancel(self, experiment_id: str) -> ExperimentSummary:
        """Stop the unfinished runs. Their checkpoints are kept."""

    def resume(self, experiment_id: str) -> ExperimentSummary:
        """Queue the cancelled and failed runs again, to carry on from their checkpoints.

        A lab that executes runs itself also takes back those that a dead command left running.
        """

    def retry(self, experiment_id: str) -> ExperimentSummary:
        """Queue the failed runs again."""

    def delete(self, experiment_id: str) -> None:
        """Delete an experiment with its runs and results."""

    def run(self, run_id: str) -> Run:
        """A run's spec, state and results."""

    def episodes(self, run_id: str) -> list[Episodes]:
        """A run's history of training, oldest first."""

    def policy_file(self, run_id: str) -> bytes:
        """The learned arrays and the spec, as the bytes of an `.npz`."""

    def onnx_file(self, run_id: str) -> bytes:
        """A whole driver, from raw readings to commands, as the bytes of an `.onnx`."""

    def q_table(self, run_id: str) -> QTable:
        """The values and visits of a tabular policy."""

    def evaluate(self, run_id: str, request: LapRequest) -> list[Lap]:
        """Time laps with a run's policy, and wait for them.

        Fast laps join the run, or become an experiment of a user who may not change it. Laps in Gazebo
        go through the queue, as an experiment of their own.
        """

    def explain(self, run_id: str, question: Question, frame: bytes | None = None) -> Explanation:
        """Each action's chance of success at one moment, and why one was chosen.

        `frame` is an image file's bytes. A run's first question fits its estimator, which takes seconds.
        """

    def calibration(self, run_id: str) -> dict[Method, Reliability]:
        """How well each method's probabilities match fresh episodes."""

    def match(self, run_id: str, number: int) -> list[Turn]:
        """The turns of a seeded card match against the run's training opponents."""

    def perceive(self, frame: bytes, options: FrameOptions) -> Perceived:
        """Find the line in an image file's bytes."""

    def path(self, run_id: str, request: LapRequest) -> Array:
        """A record for each step of a drive. `ConflictError` if it is in Gazebo and not yet evaluated."""

    def trace(self, run_id: str, request: LapRequest) -> str:
        """`path`, as CSV."""

    def import_track(self, data: bytes, options: ImportOptions) -> TrackInfo:
        """Store a track from its file's bytes, or `bundle_map`'s. `ConflictError` if another has the name."""

    def delete_track(self, name: str) -> None:
        """Free an imported track's name. Runs keep its geometry."""

    def tracks(self) -> list[TrackInfo]:
        """The built-in tracks, and then the imported ones by name."""

    def track(self, name: str) -> TrackInfo:
        """Describe the track with this name or hash."""

    def geometry(self, name: str) -> Track:
        """The centre line, widths and outlines of the track with this name or hash."""

    def track_csv(self, name: str) -> str:
        """A track as CSV, in the form that `import_track` reads."""

    def leaderboard(self, track: str, ranking: Ranking) -> list[Placing]:
        """The quickest laps of a track, quickest first."""

    def create_token(self, request: TokenRequest) -> Token:
        """Make a token, as an admin. Only this answer holds its secret."""

    def tokens(self) -> list[Token]:
        """The user's own tokens, or everyone's for an admin."""

    def revoke_token(self, token_id: str) -> None:
        """Make a token stop working."""

    def status(self) -> LabStatus:
        """How many runs are in each state, and which services are alive."""

    def close(self) -> None:
        """Give up the connections that the lab holds."""


def evaluate_in_queue(lab: Lab, run_id: str, request: LapRequest) -> list[Lap]:
    """Time laps as an experiment of their own, since only a worker may lease Gazebo."""
    experiment = lab.submit(request.as_experiment(run_id))
    for _ in lab.watch(experiment.id):
        pass
    return lab.run(experiment.id).require_success().laps
