"""What the commands share: their usual arguments, and the way to the lab."""

import sys
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

if TYPE_CHECKING:
    from redline.lab import Lab
    from redline.results import Progress
    from redline.spec.base import Section
    from redline_db.database import Database

Options = TypeVar("Options", bound="Section")
Result = TypeVar("Result")
Jobs = Annotated[
    int | None,
    typer.Option(min=1, max=1024, help="Runs at a time, without a server. [default: one per core]"),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON on standard output.")]
ExperimentId = Annotated[str, typer.Argument(metavar="ID", help="An experiment's id.")]
RunId = Annotated[
    str, typer.Argument(metavar="RUN", help="A run's id, or that of an experiment with one run.")
]


def open_lab(local_folder: Path | None = None, jobs: int | None = None) -> "Lab":
    """The environment's lab. An embedded one executes runs in `jobs` processes."""
    from redline.errors import FieldError
    from redline_lab import connect

    if jobs and connect.Settings().server:
        raise FieldError("--jobs", "would have no effect, since the server's workers do the work")

    def run_here(database: "Database", experiment_id: str) -> "Generator[Progress, None, None]":
        from redline.runtime.cores import cores
        from redline_trainer.runner.embedded import work_through

        return work_through(database, experiment_id, jobs or cores())

    return connect.open_lab(local_folder, run_here)


def prints_to_stderr() -> AbstractContextManager[object]:
    """Around a user's own code, since standard output is for results."""
    return redirect_stdout(sys.stderr)


def print_json(value: object) -> None:
    from pydantic_core import to_json

    typer.echo(to_json(value, indent=2))


def print_result(result: Result, print_text: Callable[[Result], None], *, as_json: bool) -> None:
    if as_json:
        print_json(result)
    else:
        print_text(result)


def read_upload(file: Path) -> bytes:
    from redline.formats.files import read_limited
    from redline.spec.limits import MAX_TRACK_BYTES

    return read_limited(file, MAX_TRACK_BYTES)


def checked_options(model: type[Options], context: typer.Context) -> Options:
    """From those of a command's parameters that the model has."""
    return model.checked(**{key: value for key, value in context.params.items() if key in model.model_fields})
