"""What the commands share: their usual arguments, and the way to the lab."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from pydantic import BaseModel

    from redline_db.lab import StoreLab

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON on standard output.")]
ExperimentId = Annotated[str, typer.Argument(metavar="ID", help="An experiment's id.")]
RunId = Annotated[
    str, typer.Argument(metavar="RUN", help="A run's id, or that of an experiment with one run.")
]


def open_lab() -> "StoreLab":
    from redline_cli.settings import Settings
    from redline_db.database import Database
    from redline_db.lab import StoreLab

    return StoreLab(Database.embedded(Settings().home.expanduser()))


def print_json(value: "BaseModel | Sequence[BaseModel]") -> None:
    from pydantic_core import to_json

    typer.echo(to_json(value, indent=2))
