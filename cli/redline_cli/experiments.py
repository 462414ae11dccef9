"""Commands on whole experiments."""

from pathlib import Path
from typing import Annotated

import typer

from redline_cli.common import AsJson, ExperimentId, open_lab, print_json

app = typer.Typer()
Jobs = Annotated[int | None, typer.Option(min=1, max=1024, help="Runs at a time. [default: one per core]")]


@app.command()
def run(
    file: Annotated[Path, typer.Argument(help="An experiment in YAML or JSON.")],
    jobs: Jobs = None,
    as_json: AsJson = False,
) -> None:
    """Run an experiment to its end."""
    from redline.spec.experiment import read_experiment
    from redline_cli.watching import see_through

    body = read_experiment(file)
    lab = open_lab()
    see_through(lab, lab.submit(body), jobs, as_json=as_json)


@app.command()
def resume(experiment_id: ExperimentId, jobs: Jobs = None, as_json: AsJson = False) -> None:
    """Carry on an interrupted, cancelled or failed experiment."""
    from redline_cli.watching import see_through
    from redline_db import experiments

    lab = open_lab()
    with lab.database.writing() as connection:
        # No need to wait out a dead command's leases: were it alive, the fence would stop it.
        experiments.requeue(connection, experiment_id, ["running"])
    see_through(lab, lab.resume(experiment_id), jobs, as_json=as_json)


@app.command("list")
def list_experiments(
    limit: Annotated[int, typer.Option(min=1, max=1000, help="How many to show.")] = 50,
    as_json: AsJson = False,
) -> None:
    """List experiments, newest first."""
    from redline_cli.tables import print_experiments

    (print_json if as_json else print_experiments)(open_lab().experiments(limit))


@app.command()
def show(
    identifier: Annotated[str, typer.Argument(metavar="ID", help="An experiment's id, or a run's.")],
    as_json: AsJson = False,
) -> None:
    """Show an experiment's results, or one run in full."""
    from redline_cli.tables import print_experiment, print_run

    lab = open_lab()
    if "-" in identifier:
        (print_json if as_json else print_run)(lab.run(identifier))
    else:
        (print_json if as_json else print_experiment)(lab.experiment(identifier))


@app.command()
def cancel(experiment_id: ExperimentId, as_json: AsJson = False) -> None:
    """Stop an experiment's unfinished runs. `resume` takes them up again."""
    from redline_cli.tables import print_experiments

    summary = open_lab().cancel(experiment_id)
    if as_json:
        print_json(summary)
    else:
        print_experiments([summary])


@app.command()
def delete(experiment_id: ExperimentId) -> None:
    """Delete an experiment with all its runs and results."""
    open_lab().delete(experiment_id)
    typer.echo(f"Deleted {experiment_id}.", err=True)
