"""The Chef's Hat commands."""

from pathlib import Path
from typing import Annotated

import typer

from redline_cli.common import open_lab

app = typer.Typer()
Rules = Annotated[str, typer.Option(help="rulebook or gym-2.4")]


@app.command()
def replay(
    file: Annotated[Path, typer.Argument(help="A match per line: .jsonl or .jsonl.gz.")],
    rules: Rules = "rulebook",
) -> None:
    """Check recorded matches against a rule set. Exits 1 at the first mismatch."""
    from redline.cards.replay import MismatchError, replay
    from redline.cards.spec import CardsSpec

    try:
        matches = replay(file, CardsSpec.checked(rules=rules).rules)
        typer.echo(f"All {matches:,} matches follow {rules}.")
    except MismatchError as error:
        typer.echo(f"Mismatch under {rules} at {error}", err=True)
        raise typer.Exit(1) from None


@app.command()
def play(
    opponents: Annotated[
        list[str] | None, typer.Argument(help="One or three of: a run's id, random, highest.")
    ] = None,
    rules: Rules = "rulebook",
    seed: Annotated[int | None, typer.Option(min=0, help="Repeats the deals.")] = None,
) -> None:
    """Play a game to 15 points in the terminal, and ask the agents why."""
    from redline_cli.table_game import TableGame

    TableGame(open_lab(), opponents or ["highest"], rules, seed).play()
