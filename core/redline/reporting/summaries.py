"""The tables of an experiment."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from statistics import fmean

from redline.driving.reference import Conditions, reference_pid
from redline.lab import Lab
from redline.reporting.groups import group_runs, headings_of, measures, planned_laps
from redline.reporting.table import Cell, Table, setting
from redline.results import Experiment, Lap, Run
from redline.spec.base import swept_value
from redline.spec.chassis import car_name


def beside_pid(lab: Lab, run: Run, lap: Lap) -> list[Cell]:
    """The reference PID's time, the lap's as a multiple of it, and the PID's settings."""
    if lap.start:
        return [None, None, None]
    pid = reference_pid(lab.geometry(lap.track_sha256), Conditions.of(run, lap))
    if pid is None:
        return [None, None, "none found that finishes"]
    return [round(pid.seconds, 1), round(lap.seconds / pid.seconds, 3) if lap.seconds else None, pid.settings]


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 1)


def grouped_table(experiment: Experiment, keys: Sequence[str]) -> Table:
    runs = experiment.runs
    headings = headings_of(runs)
    groups = group_runs(runs, keys)
    drives = any(group.laps[1] for group in groups)
    tabular = any(run.training and run.training.table_size for run in runs)
    # A mean leaves failed laps out, so a circuit that has any gets a column that counts them.
    with_failures = {heading for group in groups for heading in group.failed_laps}
    rows = []
    for group in groups:
        row: list[Cell] = [*group.settings, len(group.runs), sum(run.state == "failed" for run in group.runs)]
        sizes = [run.training.table_size for run in group.runs if run.training and run.training.table_size]
        row += [*group.laps, group.failed_laps.total()] * drives
        row += [round(fmean(sizes)) if sizes else None] * tabular
        estimates = group.estimates()
        for heading in headings:
            row += map(_rounded, estimates.get(heading, (None, None)))
            row += [group.failed_laps[heading]] * (heading in with_failures)
        rows.append(row)
    header = [*keys, "runs", "failed runs"]
    header += ["laps completed", "of", "failed laps"] * drives + ["table size"] * tabular
    for heading in headings:
        header += [heading, "±"] + [f"failed on {heading.removesuffix(' (s)')}"] * (heading in with_failures)
    name = f"by-{keys[0]}" if len(keys) == 1 else "settings"
    return Table(name, f"Results by {', '.join(keys)}" if keys else "Results", header, rows)


def _standing(lap: Lap) -> tuple[float, float]:
    """Lower is better: the quickest lap, or where none was completed, the one that got furthest."""
    return lap.seconds or math.inf, -lap.percent


def _best_laps(lab: Lab, experiment: Experiment) -> Table:
    best: dict[tuple[str, str], tuple[Run, Lap]] = {}
    for run in experiment.runs:
        for lap in (lap for lap in run.laps if not lap.start):
            key = (lap.label, car_name(run.spec["car"]))
            if key not in best or _standing(lap) < _standing(best[key][1]):
                best[key] = (run, lap)
    rows = []
    for key, (run, lap) in best.items():
        seconds, ratio, settings = beside_pid(lab, run, lap)
        rows.append([*key, _rounded(lap.seconds), seconds, ratio, run.id, settings])
    return Table(
        "best-laps",
        "Best laps against the tuned PID",
        ["circuit", "car", "best (s)", "PID (s)", "ratio", "run", "PID settings"],
        rows,
    )


def runs_table(experiment: Experiment, runs: Sequence[Run]) -> Table:
    headings = headings_of(runs)
    rows = []
    for run in runs:
        found = measures(run)
        settings = [setting(swept_value(run.spec, key)) for key in experiment.swept]
        results = [_rounded(found.get(heading)) for heading in headings]
        unfinished = sum(not lap.completed for lap in planned_laps(run))
        rows.append(
            [
                run.id,
                *settings,
                run.state,
                run.steps,
                round(run.train_seconds, 2),
                *results,
                unfinished,
                experiment.name,
            ]
        )
    header = [
        "run",
        *experiment.swept,
        "state",
        "steps",
        "trained (s)",
        *headings,
        "failed laps",
        "experiment",
    ]
    return Table("runs", "Every run", header, rows)


def tables_of(lab: Lab, experiment: Experiment) -> dict[str, Callable[[], Table]]:
    """By name. Each is worked out only when it is called."""
    tables = {f"by-{key}": partial(grouped_table, experiment, [key]) for key in experiment.swept}
    if len(keys := [key for key in experiment.swept if key != "seed"]) != 1:
        tables["settings"] = partial(grouped_table, experiment, keys)
    if any(run.laps for run in experiment.runs):
        tables["best-laps"] = partial(_best_laps, lab, experiment)
    return tables | {"runs": partial(runs_table, experiment, experiment.runs)}
