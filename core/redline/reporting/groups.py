"""A sweep's runs, grouped by their settings, with confidence intervals over seeds."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from statistics import fmean, stdev
from typing import NamedTuple

from scipy.special import stdtrit

from redline.reporting.table import Cell, setting
from redline.results import Lap, Run
from redline.spec.base import swept_value
from redline.spec.laps import Evaluation, lap_requests


class Estimate(NamedTuple):
    mean: float
    # Half the 95% interval; None with one seed.
    margin: float | None


@lru_cache(maxsize=256)
def _count_drives(tracks: tuple[str, ...], direction: str) -> int:
    return len(lap_requests(Evaluation.checked(tracks=tracks, direction=direction)))


def _planned_drives(run: Run) -> int:
    evaluate = run.spec["evaluate"]
    courses = _count_drives(tuple(evaluate["tracks"]), evaluate["direction"]) if run.laps else 0
    return courses * int(evaluate.get("starts") or 1)


def planned_laps(run: Run) -> list[Lap]:
    """Those that its spec asked for. Anyone may add more later, and they must not move a comparison."""
    starts = [position for position, lap in enumerate(run.laps) if lap.lap == 1]
    drives = _planned_drives(run)
    return run.laps[: starts[drives]] if drives < len(starts) else run.laps


def lap_counts(run: Run) -> tuple[int, int]:
    """Completed, and asked for. A failed lap ends its drive, so the rest have no record."""
    if not run.laps:
        return 0, 0
    completed = sum(lap.completed for lap in planned_laps(run))
    return completed, _planned_drives(run) * run.spec["evaluate"]["laps"]


def _heading(lap: Lap) -> str:
    return f"{lap.course} (s)"


def measures(run: Run) -> dict[str, float | None]:
    """What a run achieved, by a heading with its unit. A failed lap has no time."""
    laps = {_heading(lap): lap.seconds for lap in planned_laps(run)}
    for each in run.finish_rates:
        laps |= {f"{each.course} (s)": each.mean_seconds, f"{each.course} finished (%)": 100 * each.rate}
    return laps | {f"wins against {each.opponents} (%)": 100 * each.win_rate for each in run.matches}


def headings_of(runs: Sequence[Run]) -> list[str]:
    return list(dict.fromkeys(heading for run in runs for heading in measures(run)))


@dataclass(frozen=True)
class Group:
    settings: tuple[Cell, ...]
    runs: list[Run]

    @cached_property
    def laps(self) -> tuple[int, int]:
        """Completed, and asked for."""
        counts = [lap_counts(run) for run in self.runs]
        return sum(completed for completed, _ in counts), sum(asked for _, asked in counts)

    @cached_property
    def failed_laps(self) -> Counter[str]:
        """By heading."""
        return Counter(_heading(lap) for run in self.runs for lap in planned_laps(run) if not lap.completed)

    def estimates(self) -> dict[str, Estimate]:
        """Runs that share a seed are not independent, so each seed counts once."""
        values: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
        for run in self.runs:
            for heading, value in measures(run).items():
                if value is not None:
                    values[heading][run.spec["seed"]].append(value)
        return {heading: _estimate(list(map(fmean, seeds.values()))) for heading, seeds in values.items()}


def _estimate(means: list[float]) -> Estimate:
    count = len(means)
    return Estimate(
        fmean(means), float(stdtrit(count - 1, 0.975) * stdev(means) / count**0.5) if count > 1 else None
    )


def group_runs(runs: Sequence[Run], keys: Sequence[str]) -> list[Group]:
    groups = defaultdict(list)
    for run in runs:
        # By the whole value, since two sections can share a short name.
        groups[repr([swept_value(run.spec, key) for key in keys])].append(run)
    return [
        Group(tuple(setting(swept_value(each[0].spec, key)) for key in keys), each)
        for each in groups.values()
    ]
