"""Following an experiment to its end with a progress bar."""

from contextlib import closing

import typer
from rich.console import Console
from rich.markup import escape
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from redline import results
from redline.client import Client
from redline.errors import UnavailableError
from redline.lab import Lab
from redline_cli.common import print_result, prints_to_stderr
from redline_cli.tables import count_states, print_experiment

_INTERRUPTED = 130


def follow(lab: Lab, experiment: results.ExperimentSummary) -> None:
    total = sum(experiment.counts.values())
    console = Console(stderr=True)
    columns = (BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), TextColumn("{task.description}"))
    try:
        typer.echo(f"Experiment {experiment.id}: {total:,} run{'s' * (total > 1)}", err=True)
        with (
            Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar,
            prints_to_stderr(),
            closing(lab.watch(experiment.id)) as updates,
        ):
            task = bar.add_task("", total=total)
            for progress in updates:
                waiting = isinstance(lab, Client) and progress.waiting
                text = str(waiting or count_states(progress.counts))
                bar.update(task, completed=progress.done, description=escape(text))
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


def see_through(lab: Lab, experiment: results.ExperimentSummary, *, as_json: bool) -> None:
    follow(lab, experiment)
    result = lab.experiment(experiment.id)
    print_result(result, print_experiment, as_json=as_json)
    raise typer.Exit(0 if result.state == "succeeded" else 1)
