"""Following an experiment to its end with a progress bar."""

from collections.abc import Generator
from contextlib import closing
from typing import TYPE_CHECKING

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from redline import results
from redline.client import Client
from redline.errors import UnavailableError
from redline_cli.common import print_json, prints_to_stderr
from redline_cli.tables import count_states, print_experiment

if TYPE_CHECKING:
    from redline_lab.store_lab import StoreLab

_INTERRUPTED = 130


def _updates(
    lab: "StoreLab | Client", experiment_id: str, jobs: int | None
) -> Generator[results.Progress, None, None]:
    if isinstance(lab, Client):
        return lab.watch(experiment_id)
    from redline.runtime.cores import cores
    from redline_trainer.runner.embedded import work_through

    return work_through(lab.database, experiment_id, jobs or cores())


def follow(lab: "StoreLab | Client", experiment: results.ExperimentSummary, jobs: int | None = None) -> None:
    total = sum(experiment.counts.values())
    console = Console(stderr=True)
    columns = (BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), TextColumn("{task.description}"))
    try:
        typer.echo(f"Experiment {experiment.id}: {total:,} run{'s' * (total > 1)}", err=True)
        with (
            Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar,
            prints_to_stderr(),
            closing(_updates(lab, experiment.id, jobs)) as updates,
        ):
            task = bar.add_task("", total=total)
            for progress in updates:
                bar.update(task, completed=progress.done, description=count_states(progress.counts))
    except KeyboardInterrupt:
        advice = (
            "The server carries on. To stop it: redline cancel"
            if isinstance(lab, Client)
            else "Interrupted. Carry on with: redline resume"
        )
        typer.echo(f"{advice} {experiment.id}", err=True)
        raise typer.Exit(_INTERRUPTED) from None
    except UnavailableError as error:
        raise UnavailableError(f"{error}. Carry on with: redline resume {experiment.id}") from None


def see_through(
    lab: "StoreLab | Client", experiment: results.ExperimentSummary, jobs: int | None, *, as_json: bool
) -> None:
    follow(lab, experiment, jobs)
    result = lab.experiment(experiment.id)
    (print_json if as_json else print_experiment)(result)
    raise typer.Exit(0 if result.state == "succeeded" else 1)
