"""Commands on whole experiments."""

from pathlib import Path
from typing import Annotated

import typer

from redline_cli.common import (
    AsJson,
    ExperimentId,
    Jobs,
    open_lab,
    print_json,
    print_result,
    prints_to_stderr,
)

app = typer.Typer()
File = Annotated[Path, typer.Argument(help="An experiment in YAML or JSON.")]


@app.command()
def run(
    file: File,
    jobs: Jobs = None,
    detach: Annotated[bool, typer.Option("--detach", help="Queue it for a server, and do not wait.")] = False,
    as_json: AsJson = False,
) -> None:
    """Run an experiment to its end."""
    from redline.client import Client
    from redline.errors import FieldError
    from redline.spec.experiment_file import read_experiment
    from redline_cli.watching import see_through

    body = read_experiment(file)
    if jobs and detach:
        raise FieldError("--jobs", "would have no effect, since --detach runs nothing")
    lab = open_lab(file.parent, jobs)
    with prints_to_stderr():
        experiment = lab.submit(body)
    if not detach:
        return see_through(lab, experiment, as_json=as_json)
    if not isinstance(lab, Client) and not lab.status().services.get("worker"):
        typer.echo(
            f"No worker is running. Start `redline serve`, or `redline resume {experiment.id}`.", err=True
        )
    if as_json:
        return print_json(experiment)
    return typer.echo(experiment.id)


@app.command()
def validate(file: File, as_json: AsJson = False) -> None:
    """Check an experiment and count its runs, without running it."""
    from redline.spec.experiment_file import read_experiment

    with prints_to_stderr():
        size = open_lab(file.parent).validate(read_experiment(file))
    if as_json:
        print_json(size)
    else:
        typer.echo(f"Valid: {size.runs:,} run(s), {size.steps:,} steps in all.")


@app.command()
def resume(experiment_id: ExperimentId, jobs: Jobs = None, as_json: AsJson = False) -> None:
    """Carry on an interrupted, cancelled or failed experiment."""
    from redline_cli.watching import see_through

    lab = open_lab(jobs=jobs)
    see_through(lab, lab.resume(experiment_id), as_json=as_json)


@app.command()
def retry(experiment_id: ExperimentId, jobs: Jobs = None, as_json: AsJson = False) -> None:
    """Try an experiment's failed runs again."""
    from redline_cli.watching import see_through

    lab = open_lab(jobs=jobs)
    see_through(lab, lab.retry(experiment_id), as_json=as_json)


@app.command("list")
def list_experiments(
    state: Annotated[str | None, typer.Option(help="Only those in this state.")] = None,
    owner: Annotated[str | None, typer.Option(help="Only this user's.")] = None,
    name: Annotated[str | None, typer.Option(help="Only names with this text.")] = None,
    before: Annotated[str | None, typer.Option(help="Only those older than this id.")] = None,
    limit: Annotated[int, typer.Option(help="How many to show.")] = 50,
    as_json: AsJson = False,
) -> None:
    """List experiments, newest first."""
    from redline.spec.options import Listing
    from redline_cli.tables import print_experiments

    listing = Listing.checked(state=state, owner=owner, name=name, before=before, limit=limit)
    print_result(open_lab().experiments(listing), print_experiments, as_json=as_json)


@app.command()
def show(
    identifier: Annotated[str, typer.Argument(metavar="ID", help="An experiment's id, or a run's.")],
    as_json: AsJson = False,
) -> None:
    """Show an experiment's results, or one run in full."""
    from redline_cli.tables import print_experiment, print_run

    lab = open_lab()
    if "-" in identifier:
        print_result(lab.run(identifier), print_run, as_json=as_json)
    else:
        print_result(lab.experiment(identifier), print_experiment, as_json=as_json)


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
