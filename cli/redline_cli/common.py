"""What the commands share: their usual arguments, and the way to the lab."""

import sys
from contextlib import AbstractContextManager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

if TYPE_CHECKING:
    from redline.client import Client
    from redline.driving.tracks.track import Track
    from redline.spec.base import Section
    from redline_db.database import Database
    from redline_lab.store_lab import StoreLab

Options = TypeVar("Options", bound="Section")
Jobs = Annotated[
    int | None,
    typer.Option(min=1, max=1024, help="Runs at a time, without a server. [default: one per core]"),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON on standard output.")]
ExperimentId = Annotated[str, typer.Argument(metavar="ID", help="An experiment's id.")]
RunId = Annotated[
    str, typer.Argument(metavar="RUN", help="A run's id, or that of an experiment with one run.")
]


def open_database() -> "Database":
    from redline_cli.settings import Settings
    from redline_db.database import Database
    from redline_lab.server_settings import ServerSettings

    settings = Settings()
    return (
        ServerSettings().database()
        if settings.database_url
        else Database.embedded(settings.home.expanduser())
    )


def _survey_ros() -> dict[str, list[str]]:
    from redline_ros.graph import survey

    return survey()


def open_lab(local_folder: Path | None = None, jobs: int | None = None) -> "StoreLab | Client":
    from redline.errors import FieldError
    from redline_cli.settings import Settings

    settings = Settings()
    if settings.server and jobs:
        raise FieldError("--jobs", "would have no effect, since the server's workers do the work")
    if settings.server:
        from redline.client import Client

        return Client(settings.server, settings.token)
    from redline_lab.store_lab import StoreLab

    return StoreLab(
        open_database(), survey_ros=None if settings.database_url else _survey_ros, local_folder=local_folder
    )


def prints_to_stderr() -> AbstractContextManager[object]:
    """Around a user's own code, since standard output is for results."""
    return redirect_stdout(sys.stderr)


def print_json(value: object) -> None:
    from pydantic_core import to_json

    typer.echo(to_json(value, indent=2))


def read_upload(file: Path) -> bytes:
    from redline.formats.files import read_limited
    from redline.spec.limits import MAX_TRACK_BYTES

    return read_limited(file, MAX_TRACK_BYTES)


def find_track(name: str) -> "Track":
    from redline.driving.tracks import is_built_in
    from redline.driving.tracks.builtin import builtin_track

    return builtin_track(name) if is_built_in(name) else open_lab().geometry(name)


def checked_options(model: type[Options], context: typer.Context) -> Options:
    """From those of a command's parameters that the model has."""
    return model.checked(**{key: value for key, value in context.params.items() if key in model.model_fields})
