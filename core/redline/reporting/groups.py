"""A sweep's runs, grouped by their settings, with confidence intervals over seeds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import NamedTuple

from scipy.special import stdtrit

from redline.reporting.table import Cell, setting
from redline.results import Run
from redline.spec.base import swept_value


class Estimate(NamedTuple):
    mean: float
    # Half the 95% interval; None with one seed.
    margin: float | None


def measures(run: Run) -> dict[str, float]:
    """What a run achieved, by a heading with its unit. A failed lap has no time."""
    laps = {f"{lap.label} (s)": lap.seconds for lap in run.laps if lap.seconds is not None}
    return laps | {f"wins against {each.opponents} (%)": 100 * each.win_rate for each in run.matches}


@dataclass(frozen=True)
class Group:
    settings: tuple[Cell, ...]
    runs: list[Run]

    @property
    def laps(self) -> tuple[int, int]:
        """Completed, and begun."""
        laps = [lap.completed for run in self.runs for lap in run.laps]
        return sum(laps), len(laps)

    def estimates(self) -> dict[str, Estimate]:
        """Runs that share a seed are not independent, so each seed counts once."""
        values: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
        for run in self.runs:
            for heading, value in measures(run).items():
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
