"""The command's entry point. Commands import the lab when they run, so that `--help` is instant."""

import atexit
import gc
import sys
import threading
from typing import Annotated

import typer

from redline_cli import (
    cards,
    cars,
    experiments,
    explanations,
    gazebo,
    perception,
    policies,
    publishing,
    runs,
    server,
    stack,
    tokens,
    tracks,
)

_START_UP_SECONDS = 2.0
_EXTRAS = {"docker": "server", "fastapi": "server", "psycopg": "server", "uvicorn": "server", "jax": "deep"}

app = typer.Typer(
    help="Reinforcement learning on camera-driven race cars.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(experiments.app)
app.add_typer(runs.app)
app.add_typer(publishing.app)
app.add_typer(explanations.app)
app.add_typer(cards.app)
app.add_typer(cars.app)
app.add_typer(perception.app)
app.add_typer(server.app)
app.add_typer(gazebo.app, name="gazebo")
app.add_typer(tracks.app, name="track")
app.add_typer(policies.app, name="policy")
app.add_typer(tokens.app, name="token")
app.add_typer(stack.app, name="stack")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(version("redline-lab"))
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    from redline.runtime.process import configure_process

    configure_process()


def _explain(error: Exception) -> tuple[object, int] | None:
    """The message and exit status of an error that is not a fault in Redline."""
    from redline.errors import UnavailableError, UserError

    if isinstance(error, UserError | UnavailableError):
        return error, 2 if isinstance(error, UserError) else 1
    if isinstance(error, ModuleNotFoundError) and error.name in _EXTRAS:
        return f"this needs the '{_EXTRAS[error.name]}' extra: pip install '.[{_EXTRAS[error.name]}]'", 2
    if isinstance(error, OSError):
        return (f"{error.filename}: {error.strerror}", 2) if error.filename else (error, 1)
    return None


def _rest_the_collector() -> None:
    """Walking the imported modules would take a third of a short command's time, and again at its exit."""

    def resume() -> None:
        gc.freeze()
        gc.enable()

    gc.disable()
    timer = threading.Timer(_START_UP_SECONDS, resume)
    timer.daemon = True
    timer.start()
    atexit.register(gc.freeze)


def main() -> None:
    _rest_the_collector()
    try:
        app()
    except Exception as error:
        if not (explained := _explain(error)):
            raise
        print(f"redline: {explained[0]}", file=sys.stderr)
        sys.exit(explained[1])
