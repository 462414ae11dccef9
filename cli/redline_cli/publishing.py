"""The `report` and `video` commands."""

from pathlib import Path
from typing import Annotated

import typer

from redline_cli.common import ExperimentId, RunId, checked_options, open_lab
from redline_cli.runs import Direction, Look, Simulator, TrackOption, in_gazebo

app = typer.Typer()


@app.command()
def report(
    experiment_id: ExperimentId,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="[default: ID.html]")] = None,
) -> None:
    """Write one HTML file with tables as CSV and LaTeX, and figures as PNG and PDF."""
    from redline.reporting.report import report_html

    lab = open_lab()
    experiment = lab.experiment(experiment_id)
    output = output or Path(f"{experiment.id}.html")
    output.write_text(report_html(lab, experiment), encoding="utf-8")
    typer.echo(output)


@app.command()
def video(
    context: typer.Context,
    run_id: RunId,
    track: TrackOption,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="An .mp4 or .gif. [default: RUN-TRACK.mp4]")
    ] = None,
    simulator: Simulator = "fast",
    look: Look = "flat",
    direction: Direction = "forward",
    speed: Annotated[int, typer.Option(min=1, max=100, help="Times faster than the lap.")] = 1,
    seconds: Annotated[int | None, typer.Option(min=1, help="Film only this much of the lap.")] = None,
) -> None:
    """Film a lap from the car's camera, with a map inset."""
    from contextlib import ExitStack
    from functools import partial

    from redline.client import Client
    from redline.driving.sensors.render import view_from
    from redline.driving.spec import DrivingSpec
    from redline.reporting.film import annotated, film_stride, write_film
    from redline.spec.laps import LapRequest

    request = checked_options(LapRequest, context)
    lab = open_lab()
    run = lab.run(run_id)
    circuit = lab.geometry(request.track)
    output = output or Path(f"{run.id}-{request.track}.mp4")
    stride = speed * film_stride(output)
    trace = lab.path(run.id if simulator == "fast" else in_gazebo(lab, run.id, request).id, request)
    spec = DrivingSpec.checked(**run.spec)
    steps = range(len(trace))[: seconds and round(seconds / spec.period_s) : stride]
    with ExitStack() as held:
        view = partial(view_from, circuit, camera=spec.camera)
        # A server's Gazebo is out of reach, so there its path is drawn by the fast renderer.
        if simulator == "gazebo" and not isinstance(lab, Client):
            from redline_ros.client import GazeboLease

            view = partial(
                held.enter_context(GazeboLease()).view_from, circuit, request.look, camera=spec.camera
            )
        write_film(output, annotated(circuit, trace, steps, view, spec.period_s), spec.period_s)
    typer.echo(output)
