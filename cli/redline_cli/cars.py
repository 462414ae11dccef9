"""Fitting a car to its log."""

from pathlib import Path
from typing import Annotated

import typer

from redline_cli.common import AsJson, print_json

app = typer.Typer()


@app.command()
def identify(
    log: Annotated[Path, typer.Argument(help="A CSV with the columns t, x, y, yaw, speed and steering.")],
    car: Annotated[
        str,
        typer.Option(help="A preset, or a section with what you measured: '{base: f1tenth, mass_kg: 3}'."),
    ] = "f1tenth",
    as_json: AsJson = False,
) -> None:
    """Fit a car's figures to logged commands and poses, and print its section."""
    from redline.driving.drive_log import MAX_LOG_BYTES, read_log
    from redline.driving.identify import WINDOW_S
    from redline.driving.identify import identify as fit
    from redline.formats.files import read_limited
    from redline.spec.base import validate
    from redline.spec.chassis import Chassis
    from redline.spec.experiment_file import decode_experiment

    given = decode_experiment(car.encode(), is_json=False) if "{" in car else car
    start = validate(Chassis, given if isinstance(given, dict) else {"base": given})
    drive = read_log(read_limited(log, MAX_LOG_BYTES))
    found = fit(drive, start)
    keys = {
        "car": found.chassis.model_dump(),
        "period_s": drive.period_s,
        "command_delay": found.command_delay,
    }
    errors = {"fitted": found.fitted, "start": found.start, "kinematic": found.kinematic}
    if as_json:
        held_out = {name: each._asdict() for name, each in errors.items()}
        print_json(keys | {"held_out_windows": found.windows, "held_out_error_m": held_out})
        return
    typer.echo("car:\n" + "".join(f"  {name}: {value}\n" for name, value in found.chassis), nl=False)
    typer.echo(f"period_s: {drive.period_s}\ncommand_delay: {found.command_delay}")
    typer.echo(f"# Position error after {WINDOW_S:g} s of commands, on {found.windows} held-out windows:")
    for name, each in errors.items():
        typer.echo(f"#   {name:<10} median {100 * each.median:.1f} cm, 95% {100 * each.p95:.1f} cm")
