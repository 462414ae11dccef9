"""The command's entry point. Commands import the lab when they run, so that `--help` is instant."""

import sys

import typer

from redline.errors import UnavailableError, UserError
from redline_cli import experiments, gazebo, runs, server, stack, tokens, tracks

_EXTRAS: dict[str | None, str] = dict.fromkeys(("docker", "fastapi", "psycopg", "uvicorn"), "server")

app = typer.Typer(
    help="Reinforcement learning on camera-driven race cars.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.add_typer(experiments.app)
app.add_typer(runs.app)
app.add_typer(gazebo.frames)
app.add_typer(server.app)
app.add_typer(gazebo.app, name="gazebo")
app.add_typer(tracks.app, name="track")
app.add_typer(tokens.app, name="token")
app.add_typer(stack.app, name="stack")


def _exit(message: object, status: int) -> None:
    print(f"redline: {message}", file=sys.stderr)
    sys.exit(status)


def main() -> None:
    try:
        app()
    except UserError as error:
        _exit(error, 2)
    except UnavailableError as error:
        _exit(error, 1)
    except ModuleNotFoundError as error:
        if error.name not in _EXTRAS:
            raise
        _exit(f"this needs the '{_EXTRAS[error.name]}' extra: pip install '.[{_EXTRAS[error.name]}]'", 2)
    except OSError as error:
        _exit(f"{error.filename}: {error.strerror}" if error.filename else error, 2 if error.filename else 1)
