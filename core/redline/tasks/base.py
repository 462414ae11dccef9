"""The `Task` interface."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol

from redline.driving.simulator import Simulator
from redline.driving.simulators import Simulators
from redline.driving.tracks.track import Track
from redline.errors import UserError
from redline.explain.task import ExplainableTask, StateBatch
from redline.formats.arrays import Array, Arrays
from redline.learning.policy import Policy
from redline.learning.trainer import Trainer
from redline.results import Episodes, Lap, Matches, Run, Turn
from redline.spec.laps import LapRequest
from redline.spec.questions import Question
from redline.spec.reward_files import RewardFile

# The work between two yields of an evaluation.
SLICE_SECONDS = 0.1


class References(Protocol):
    """What a run's spec names, as it was at submission."""

    def training_track(self, name: str) -> Track: ...

    def lap_track(self, name: str) -> Track: ...

    def policy(self, name: str) -> Policy: ...

    def reward(self) -> RewardFile | None: ...


class Scores(Protocol):
    """What an evaluation has found so far."""

    laps: list[Lap]
    matches: list[Matches]
    # Of each drive that cannot be driven again at once, by the position of its first lap.
    traces: dict[int, bytes]
    # Where the drive or the matches under way have got to. Empty between them.
    cursor: Arrays


class Curve(NamedTuple):
    """A learning curve."""

    title: str
    label: str
    value: Callable[[Episodes], float]


# The track and the trace of a drive by the run.
Drive = Callable[[LapRequest], tuple[Track, Array]]


class Task(ABC):
    """Its methods are given the spec that `TASK_SPECS` has for it, alone or in a policy."""

    # Completes "The best run is".
    best_run_rule: str
    has_sample_matches = False
    exports_onnx = False

    @abstractmethod
    def trainer(
        self, spec: Any, references: References, simulators: Simulators
    ) -> tuple[Trainer, Simulator | None]:
        """With the simulator that it learns in, if it has one."""

    @abstractmethod
    def evaluate(
        self, policy: Policy, scores: Scores, references: References, simulators: Simulators
    ) -> Iterator[float]:
        """Adds what `scores` lacks, and yields the share of the evaluation that is done.

        It yields before any work, before it opens a simulator, and after each `SLICE_SECONDS` of work.
        While it waits at a yield, and only then, `scores` is all that another process needs to carry on.
        """

    @abstractmethod
    def explainable(self, policy: Policy, references: References) -> ExplainableTask: ...

    @abstractmethod
    def moment(self, explainable: Any, question: Question, frame: bytes | None, drive: Drive) -> StateBatch:
        """The state that a question is about, or several guesses at it."""

    def sample_match(self, policy: Policy, references: References, number: int) -> list[Turn]:
        raise UserError("this run plays no matches")

    @abstractmethod
    def setting(self, run: Run) -> str:
        """Follows the agent's kind on a run's page."""

    @abstractmethod
    def curves(self, run: Run) -> dict[str, Curve]:
        """By the figure's name."""

    def shows_reliability(self, run: Run) -> bool:
        return False
