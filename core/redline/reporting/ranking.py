"""Which of an experiment's runs is the best."""

from collections.abc import Sequence
from statistics import fmean

from redline.lab import Lab
from redline.reporting.groups import lap_counts, planned_laps
from redline.results import Lap, Run
from redline.tasks import TASKS


def rule_for(run: Run) -> str:
    return TASKS[run.spec["task"]].best_run_rule


def best_run(lab: Lab, runs: Sequence[Run]) -> Run | None:
    """The first of those that tie."""
    lengths: dict[str, float] = {}

    def length_m(lap: Lap) -> float:
        # The circuit's length and not the car's path, or a car would gain by weaving.
        if lap.track_sha256 not in lengths:
            lengths[lap.track_sha256] = lab.geometry(lap.track_sha256).length_m
        return lengths[lap.track_sha256]

    def merit(run: Run) -> tuple[float, ...]:
        if run.matches:
            return (fmean(each.win_rate for each in run.matches),)
        laps = planned_laps(run)
        completed, asked = lap_counts(run)
        metres = sum(length_m(lap) for lap in laps if lap.completed)
        seconds = sum(lap.seconds or 0 for lap in laps)
        failed = [lap.percent for lap in laps if not lap.completed]
        return completed / (asked or 1), metres / (seconds or 1), fmean(failed or [0])

    return max((run for run in runs if run.state == "succeeded"), key=merit, default=None)
