"""Commands on one finished run."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from redline.errors import UserError
from redline_cli.common import AsJson, RunId, open_lab, print_json

if TYPE_CHECKING:
    from redline.spec.options import LapRequest

app = typer.Typer()
TrackOption = Annotated[str, typer.Option(help="A built-in or imported track.")]
Simulator = Annotated[str, typer.Option(help="fast")]
Direction = Annotated[str, typer.Option(help="forward or reverse")]
Laps = Annotated[int, typer.Option(help="Laps in a row.")]
Attempts = Annotated[int, typer.Option(help="Tries before giving up.")]


def _request(**options: Any) -> "LapRequest":
    from redline.spec.options import LapRequest

    return LapRequest.checked(**options)


@app.command()
def evaluate(
    run_id: RunId,
    track: TrackOption,
    simulator: Simulator = "fast",
    direction: Direction = "forward",
    laps: Laps = 1,
    attempts: Attempts = 3,
    as_json: AsJson = False,
) -> None:
    """Time a lap. With --laps above 1, --json prints a list."""
    from redline_cli.tables import print_laps

    request = _request(track=track, simulator=simulator, direction=direction, laps=laps, attempts=attempts)
    records = open_lab().evaluate(run_id, request)
    if as_json:
        print_json(records if laps > 1 else records[0])
    else:
        print_laps(records)


@app.command()
def trace(
    run_id: RunId,
    track: TrackOption,
    simulator: Simulator = "fast",
    direction: Direction = "forward",
    laps: Laps = 1,
    attempts: Attempts = 3,
) -> None:
    """Print a lap as CSV: t,x,y,yaw,v,w."""
    request = _request(track=track, simulator=simulator, direction=direction, laps=laps, attempts=attempts)
    typer.echo(open_lab().trace(run_id, request), nl=False)


@app.command()
def export(
    run_id: RunId,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            help="An .npz for the policy, or a .csv or .json for a Q-table. [default: RUN.npz]",
        ),
    ] = None,
) -> None:
    """Write a run's policy to a file, and print the file's name."""
    from redline.table_export import q_table_csv

    lab = open_lab()
    output = output or Path(f"{lab.run(run_id).id}.npz")
    match output.suffix.lower():
        case ".npz":
            output.write_bytes(lab.policy_file(run_id))
        case ".csv":
            output.write_text(q_table_csv(lab.q_table(run_id)))
        case ".json":
            output.write_text(lab.q_table(run_id).model_dump_json())
        case _:
            raise UserError(f"{output}: the name should end in .npz, .csv or .json")
    typer.echo(output)
