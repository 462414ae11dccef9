"""Following an experiment to its end with a progress bar."""

import os
from contextlib import closing

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from redline.results import ExperimentSummary
from redline_cli.common import print_json
from redline_cli.tables import count_states, print_experiment
from redline_db.lab import StoreLab
from redline_trainer.embedded import work_through

_INTERRUPTED = 130


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def see_through(lab: StoreLab, experiment: ExperimentSummary, jobs: int | None, *, as_json: bool) -> None:
    total = sum(experiment.counts.values())
    console = Console(stderr=True)
    columns = (BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), TextColumn("{task.description}"))
    try:
        typer.echo(f"Experiment {experiment.id}: {total:,} run{'s' * (total > 1)}", err=True)
        with (
            Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar,
            closing(work_through(lab.database, experiment.id, jobs or _cores())) as updates,
        ):
            task = bar.add_task("", total=total)
            for progress in updates:
                bar.update(task, completed=progress.done, description=count_states(progress.counts))
    except KeyboardInterrupt:
        typer.echo(f"Interrupted. Carry on with: redline resume {experiment.id}", err=True)
        raise typer.Exit(_INTERRUPTED) from None
    result = lab.experiment(experiment.id)
    (print_json if as_json else print_experiment)(result)
    raise typer.Exit(0 if result.state == "succeeded" else 1)
