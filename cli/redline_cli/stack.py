"""The `stack` commands, for the host that runs Docker."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from redline_cli.common import AsJson, print_result

if TYPE_CHECKING:
    from redline_cli.containers import Stack

app = typer.Typer(help="Look after the Docker stack on this host.", no_args_is_help=True)
Project = Annotated[str, typer.Option(envvar="COMPOSE_PROJECT_NAME", help="The Compose project.")]
_PROJECT = "redline"


def _open(project: str) -> "Stack":
    from redline_cli.containers import Stack

    return Stack(project)


@app.command()
def status(project: Project = _PROJECT, as_json: AsJson = False) -> None:
    """List the containers and their health. Exits 1 unless all are well."""
    from redline_cli.tables import print_records

    members = _open(project).status()
    print_result(members, print_records, as_json=as_json)
    raise typer.Exit(0 if all(member.state == "healthy" for member in members) else 1)


@app.command()
def scale(
    counts: Annotated[list[str], typer.Argument(metavar="SERVICE=N...", help="Such as worker=4.")],
    project: Project = _PROJECT,
) -> None:
    """Change the number of workers or of Gazebo simulators."""
    from redline.errors import UserError

    for wish in counts:
        service, _, count = wish.rpartition("=")
        if not count.isdecimal():
            raise UserError(f"'{wish}' should be a service and a number, such as worker=4")
        _open(project).scale(service or "worker", int(count))


@app.command()
def backup(file: Path, project: Project = _PROJECT) -> None:
    """Write the whole store to a file, while the stack works."""
    from redline_cli import backups

    backups.backup(_open(project), file)


@app.command()
def restore(file: Path, project: Project = _PROJECT) -> None:
    """Load a backup into a stack that holds no experiments or tracks, and wait until it answers."""
    from redline_cli import backups

    backups.restore(_open(project), file)
