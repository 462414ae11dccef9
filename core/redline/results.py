"""What the lab reports. These shapes are the public interface of `--json` and of REST."""

from datetime import datetime
from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, Field, computed_field

from redline.errors import ConflictError
from redline.intervals import wilson

State = Literal["queued", "running", "succeeded", "failed", "cancelled"]
Method = Literal["memory", "learning", "introspection", "calibrated"]
METHODS: tuple[Method, ...] = get_args(Method)
UNFINISHED: tuple[State, ...] = ("queued", "running")


class _Simulated(BaseModel):
    renderer: str | None = Field(default=None, description="In Gazebo only.")
    real_time_factor: float | None = Field(default=None, description="Gazebo's seconds per real one.")


class Lap(_Simulated):
    track: str
    track_sha256: str
    simulator: str
    look: str = "flat"
    direction: Literal["forward", "reverse"]
    start: float = Field(default=0.0, description="Where its drive started, as a share of the lap.")
    lap: int = Field(description="Counted from 1. Only the first starts from rest.")
    completed: bool
    percent: float
    seconds: float | None = Field(description="null unless the lap was completed.")
    attempts: int
    max_deviation_m: float
    mean_deviation_m: float
    mean_speed_m_s: float
    ended: Literal["finished", "wall", "line_lost", "stalled", "time_limit"]

    @property
    def label(self) -> str:
        return f"{self.course} from {100 * self.start:.4g}%" if self.start else self.course

    @property
    def course(self) -> str:
        """What laps from different starts have in common."""
        notes = {
            self.simulator: self.simulator != "fast",
            "reverse": self.direction == "reverse",
            f"lap {self.lap}": self.lap > 1,
        }
        return " ".join([self.track, *filter(notes.get, notes)])

    @property
    def result(self) -> str:
        return (
            f"{self.seconds:.1f} s"
            if self.completed
            else f"{self.ended.replace('_', ' ')} at {int(self.percent)}%"
        )


class FinishRate(BaseModel):
    """How many of `evaluate.starts` finished on one course, with a 95% confidence interval."""

    course: str
    starts: int
    finished: int
    rate: float
    low: float
    high: float
    mean_seconds: float | None = Field(description="Of those that finished.")

    @classmethod
    def of(cls, laps: list[Lap]) -> Self:
        times = [lap.seconds for lap in laps if lap.seconds]
        rate = len(times) / len(laps)
        low, high = (abs(round(float(end), 4)) for end in wilson(rate, len(laps)))
        mean = round(sum(times) / len(times), 3) if times else None
        return cls(
            course=laps[0].course,
            starts=len(laps),
            finished=len(times),
            rate=rate,
            low=low,
            high=high,
            mean_seconds=mean,
        )

    @property
    def result(self) -> str:
        time = f" in {self.mean_seconds:.1f} s" if self.mean_seconds else ""
        return f"{self.finished} of {self.starts}{time} ({self.low:.0%} to {self.high:.0%})"


class Training(_Simulated):
    """What happened while the agent learned."""

    episodes: int = 0
    first_lap_step: int | None = Field(
        default=None, description="When it first drove a lap's length with no failure."
    )
    first_lap_episode: int | None = None
    final_epsilon: float | None = None
    table_states: int | None = None
    table_size: int | None = Field(default=None, description="State-action pairs visited.")
    games_won: list[int] | None = Field(
        default=None, description="By the agent, and then each opponent's seat."
    )


class Matches(BaseModel):
    """First places at Chef's Hat, with a 95% confidence interval."""

    opponents: str
    played: int
    wins: int
    win_rate: float
    low: float
    high: float


class Turn(BaseModel):
    seat: int
    player: str
    hand: list[int] = Field(description="Seat 0's, before the move. 12 is a joker.")
    board: list[int]
    sizes: list[int]
    action: int
    label: str


class Episodes(BaseModel):
    """One entry of a run's history. In a long run it averages consecutive episodes."""

    first_episode: int
    episodes: int
    end_step: int
    mean_steps: float
    mean_reward: float
    failures: int


class Run(BaseModel):
    id: str
    experiment_id: str
    state: State
    spec: dict[str, Any]
    steps: int
    train_seconds: float
    policy_sha256: str | None
    code_version: str | None
    error: str | None
    training: Training | None
    laps: list[Lap]
    matches: list[Matches]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def finish_rates(self) -> list[FinishRate]:
        """Empty without `evaluate.starts`. Laps that were added later do not count."""
        evaluate = self.spec.get("evaluate", {})
        if not (starts := evaluate.get("starts")) or not self.laps:
            return []
        courses = len(evaluate["tracks"]) * (2 if evaluate["direction"] == "both" else 1)
        return [FinishRate.of(self.laps[each * starts : (each + 1) * starts]) for each in range(courses)]

    def require_success(self) -> Self:
        if self.state != "succeeded":
            raise ConflictError(f"run {self.id} has no result: {self.error or f'it is {self.state}'}")
        return self


class ExperimentSummary(BaseModel):
    id: str
    name: str
    owner: str
    state: State
    created_at: datetime
    counts: dict[State, int] = Field(description="How many runs are in each state.")
    swept: list[str] = Field(description="The keys that the sweep varies.")


class Experiment(ExperimentSummary):
    runs: list[Run]


class Ahead(BaseModel):
    """An experiment with runs that have a worker, or that get one first."""

    id: str
    name: str
    owner: str
    state: State
    runs: int


class Waiting(BaseModel):
    place: int = Field(description="1 for the experiment that gets the next free worker.")
    ahead: list[Ahead] = Field(description="The first ten, those that are running first.")

    def __str__(self) -> str:
        ahead = ", ".join(f"{each.owner}'s {each.name} ({each.runs:,} {each.state})" for each in self.ahead)
        return f"Place {self.place} in the queue{ahead and ', behind '}{ahead}"


class Progress(BaseModel):
    state: State
    counts: dict[State, int]
    done: float = Field(description="Runs' worth of work done, counting parts of runs.")
    waiting: Waiting | None = Field(None, description="Set while runs are queued and none is running.")


class QState(BaseModel):
    sectors: list[int | None] = Field(description="One per watched row, left positive; null if not seen.")
    values: list[float]
    visits: list[int]
    trusted: bool = Field(description="If false, the driver follows `advice` here.")


class QTable(BaseModel):
    rows: tuple[int, ...]
    columns: list[str] = Field(description="What each of a state's `sectors` stands for.")
    controls: dict[str, str] = Field(description="The name and unit of each number of an action.")
    actions: tuple[tuple[float, ...], ...]
    states: list[QState]
    advice_row: int | None
    advice: list[QState]


class TrackInfo(BaseModel):
    name: str
    sha256: str
    length_m: float
    narrowest_m: float
    tightest_radius_m: float
    stripe_m: float
    built_in: bool
    owner: str | None = None
    repairs: list[str] = []


class Perceived(BaseModel):
    rows: list[int]
    points: list[float | None] = Field(description="The line's column in each row; null if not seen.")
    state: list[int | None] = Field(description="Each row's sector, left positive.")
    overlay_png: str = Field(description="Base64.")


class Option(BaseModel):
    action: int
    label: str
    probability: float | None = Field(default=None, description="null if `memory` never saw it tried.")
    low: float | None = None
    high: float | None = None
    experience: int = Field(description="Past trials of this action in this state.")
    why_not: str | None = None


class Explanation(BaseModel):
    method: Method
    success: str = Field(description="What the probabilities are of.")
    seen: bool
    experience: int = Field(description="Past trials in this state.")
    chosen: int
    why: str
    why_not: str | None
    actions: list[Option]
    note: str | None


class ReliabilityBin(BaseModel):
    predicted: float
    observed: float
    trials: int


class Reliability(BaseModel):
    """The figures are null where a method does not apply, and `note` says why."""

    ece: float | None = None
    brier: float | None = None
    base_rate_brier: float | None = None
    base_rate: float | None = None
    trials: int = 0
    bins: list[ReliabilityBin] = []
    note: str | None = None


class SweepSize(BaseModel):
    """What an experiment would ask of the lab."""

    runs: int
    steps: int = Field(description="The sum of the runs' budgets.")
    swept: list[str]
    first_spec: dict[str, Any]


class Placing(BaseModel):
    """A line of a leaderboard."""

    seconds: float
    run_id: str
    experiment: str
    owner: str
    agent: str


class User(BaseModel, frozen=True):
    name: str
    admin: bool


class Token(BaseModel):
    id: str
    user: str
    admin: bool
    created_at: datetime
    secret: str | None = Field(default=None, description="Given once, when the token is made.")


class LabStatus(BaseModel):
    runs: dict[State, int]
    services: dict[str, list[str]] = Field(description="The workers and others heard from lately, by kind.")


def overall_state(counts: dict[State, int]) -> State:
    """An experiment's state, from those of its runs."""
    if counts.get("running") or (counts.get("queued") and len(counts) > 1):
        return "running"
    order: tuple[State, ...] = ("queued", "failed", "cancelled")
    return next((state for state in order if counts.get(state)), "succeeded")
