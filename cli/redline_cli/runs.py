"""Commands on one finished run."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from redline_cli.common import AsJson, RunId, checked_options, open_lab, print_json

if TYPE_CHECKING:
    from redline.lab import Lab
    from redline.results import Run
    from redline.spec.laps import LapRequest

app = typer.Typer()
TrackOption = Annotated[str, typer.Option(help="A built-in or imported track.")]
Simulator = Annotated[str, typer.Option(help="fast or gazebo")]
Look = Annotated[str, typer.Option(help="flat or lit, in Gazebo")]
Direction = Annotated[str, typer.Option(help="forward or reverse")]
Laps = Annotated[int, typer.Option(help="Laps in a row.")]
Attempts = Annotated[int, typer.Option(help="Tries before giving up.")]
Start = Annotated[float, typer.Option(help="Where to start, as a share of the lap.")]


def in_gazebo(lab: "Lab", run_id: str, request: "LapRequest") -> "Run":
    """The run that drove these laps. Unlike `Lab.evaluate`, this shows progress and how to carry on."""
    from redline_cli.watching import follow

    experiment = lab.submit(request.as_experiment(lab.run(run_id).id))
    follow(lab, experiment)
    return lab.run(experiment.id).require_success()


@app.command()
def evaluate(
    context: typer.Context,
    run_id: RunId,
    track: TrackOption,
    simulator: Simulator = "fast",
    look: Look = "flat",
    direction: Direction = "forward",
    laps: Laps = 1,
    attempts: Attempts = 3,
    start: Start = 0.0,
    as_json: AsJson = False,
) -> None:
    """Time a lap. With --laps above 1, --json prints a list."""
    from redline.spec.laps import LapRequest
    from redline_cli.tables import print_laps

    request = checked_options(LapRequest, context)
    lab = open_lab()
    records = lab.evaluate(run_id, request) if simulator == "fast" else in_gazebo(lab, run_id, request).laps
    if as_json:
        print_json(records if laps > 1 else records[0])
    else:
        print_laps(records)


@app.command()
def trace(
    context: typer.Context,
    run_id: RunId,
    track: TrackOption,
    simulator: Simulator = "fast",
    look: Look = "flat",
    direction: Direction = "forward",
    laps: Laps = 1,
    attempts: Attempts = 3,
    start: Start = 0.0,
) -> None:
    """Print a lap as CSV: t,x,y,yaw,v,w."""
    from redline.spec.laps import LapRequest

    request = checked_options(LapRequest, context)
    lab = open_lab()
    driver = run_id if simulator == "fast" else in_gazebo(lab, run_id, request).id
    typer.echo(lab.trace(driver, request), nl=False)


@app.command()
def export(
    run_id: RunId,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            help="An .npz for the policy, an .onnx for a whole driver, or a .csv or .json for a Q-table. "
            "[default: RUN.npz]",
        ),
    ] = None,
) -> None:
    """Write a run's policy to a file, and print the file's name."""
    from redline.driving.q_table import q_table_csv
    from redline.errors import UserError

    lab = open_lab()
    output = output or Path(f"{lab.run(run_id).id}.npz")
    match output.suffix.lower():
        case ".npz":
            output.write_bytes(lab.policy_file(run_id))
        case ".onnx":
            output.write_bytes(lab.onnx_file(run_id))
        case ".csv":
            output.write_text(q_table_csv(lab.q_table(run_id)))
        case ".json":
            output.write_text(lab.q_table(run_id).model_dump_json())
        case _:
            raise UserError(f"{output}: the name should end in .npz, .onnx, .csv or .json")
    typer.echo(output)
