"""The tables of an experiment."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from statistics import fmean

from redline.errors import NotFoundError
from redline.laps import Outing
from redline.policy import Policy
from redline.reader import Reader
from redline.reporting.groups import group_runs, measures
from redline.reporting.table import Cell, Table, setting
from redline.results import Experiment, Lap, Run
from redline.sim.loop import FastSimulator
from redline.spec.base import swept_value
from redline.spec.driving import DrivingSpec
from redline.spec.options import LapRequest
from redline.tracks.track import Track


@lru_cache(maxsize=64)
def _pid_seconds(track: Track, car: str, direction: str) -> float | None:
    spec = DrivingSpec.checked(car=car, agent={"kind": "pid"})
    outing = Outing(Policy(spec, {}), track, LapRequest.checked(track="reference", direction=direction))
    return outing.time_laps(outing.best_attempt(FastSimulator()))[0].seconds


def driven_track(lab: Reader, lap: Lap) -> Track | None:
    """None if its name has since been deleted or given to another track."""
    try:
        track = lab.geometry(lap.track)
    except NotFoundError:
        return None
    return track if track.sha256 == lap.track_sha256 else None


def beside_pid(lab: Reader, run: Run, lap: Lap) -> list[Cell]:
    """The PID's time in the same car, and the lap's as a multiple of it."""
    track = driven_track(lab, lap)
    pid = track and _pid_seconds(track, run.spec["car"], lap.direction)
    return [round(pid, 1) if pid else None, round(lap.seconds / pid, 3) if pid and lap.seconds else None]


def _headings(runs: Sequence[Run]) -> list[str]:
    return list(dict.fromkeys(heading for run in runs for heading in measures(run)))


def grouped_table(experiment: Experiment, keys: Sequence[str]) -> Table:
    runs, headings = experiment.runs, _headings(experiment.runs)
    drives, tabular = (
        any(run.laps for run in runs),
        any(run.training and run.training.table_size for run in runs),
    )
    rows = []
    for group in group_runs(runs, keys):
        row: list[Cell] = [*group.settings, len(group.runs), sum(run.state == "failed" for run in group.runs)]
        sizes = [run.training.table_size for run in group.runs if run.training and run.training.table_size]
        row += [*group.laps] * drives + [round(fmean(sizes)) if sizes else None] * tabular
        for found in map(group.estimates().get, headings):
            row += (
                [round(found.mean, 1), None if found.margin is None else round(found.margin, 1)]
                if found
                else [None, None]
            )
        rows.append(row)
    header = [*keys, "runs", "failed", *["laps completed", "of"] * drives, *["table size"] * tabular]
    header += [text for heading in headings for text in (heading, "±")]
    name = f"by-{keys[0]}" if len(keys) == 1 else "settings"
    return Table(name, f"Results by {', '.join(keys)}" if keys else "Results", header, rows)


def _best_laps(lab: Reader, experiment: Experiment) -> Table:
    best: dict[tuple[str, str], tuple[float, Run, Lap]] = {}
    for run in experiment.runs:
        for lap in run.laps:
            key = (lap.label, run.spec["car"])
            if lap.seconds and (key not in best or lap.seconds < best[key][0]):
                best[key] = (lap.seconds, run, lap)
    rows = [
        [*key, round(seconds, 1), *beside_pid(lab, run, lap), run.id]
        for key, (seconds, run, lap) in best.items()
    ]
    return Table(
        "best-laps",
        "Best laps against the PID",
        ["circuit", "car", "best (s)", "PID (s)", "ratio", "run"],
        rows,
    )


def runs_table(experiment: Experiment, runs: Sequence[Run]) -> Table:
    headings, rows = _headings(runs), []
    for run in runs:
        found = measures(run)
        settings = [setting(swept_value(run.spec, key)) for key in experiment.swept]
        results = [round(found[heading], 1) if heading in found else None for heading in headings]
        unfinished = sum(not lap.completed for lap in run.laps)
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


def tables_of(lab: Reader, experiment: Experiment) -> dict[str, Callable[[], Table]]:
    """By name. Each is worked out only when it is called."""
    tables = {f"by-{key}": partial(grouped_table, experiment, [key]) for key in experiment.swept}
    if len(keys := [key for key in experiment.swept if key != "seed"]) != 1:
        tables["settings"] = partial(grouped_table, experiment, keys)
    if any(lap.completed for run in experiment.runs for lap in run.laps):
        tables["best-laps"] = partial(_best_laps, lab, experiment)
    return tables | {"runs": partial(runs_table, experiment, experiment.runs)}
