"""The `track` commands."""

from pathlib import Path
from typing import Annotated

import typer

from redline_cli.common import AsJson, open_lab, print_result, read_upload

app = typer.Typer(help="Import circuits, look at them, and rank laps on them.", no_args_is_help=True)
Preview = Annotated[Path | None, typer.Option(help="Draw it, with axes in metres: .png, .pdf or .svg.")]


@app.command("import")
def import_track(
    file: Annotated[
        Path,
        typer.Argument(help="A table of x, y and widths in metres, DeepRacer's .npy, or a ROS map's .yaml."),
    ],
    name: Annotated[str, typer.Option(help="What experiments will call it.")],
    scale: Annotated[float, typer.Option(help="Multiplies every length in the file.")] = 1.0,
    stripe: Annotated[float, typer.Option(help="The red line's width in metres.")] = 0.11,
    replace: Annotated[
        bool, typer.Option("--replace", help="Take the name over from another track.")
    ] = False,
    start: Annotated[str | None, typer.Option(metavar="X,Y", help="Where a map's lap starts.")] = None,
    direction: Annotated[str | None, typer.Option(help="A map's: clockwise or anticlockwise.")] = None,
    preview: Preview = None,
    as_json: AsJson = False,
) -> None:
    """Add a circuit from a file."""
    from redline.driving.tracks.map_file import YAML_SUFFIXES, bundle_map
    from redline.spec.options import ImportOptions

    place = None if start is None else start.split(",")
    if place is not None and len(place) != 2:
        raise typer.BadParameter("should be x,y in metres, such as 1.5,-2", param_hint="--start")
    options = ImportOptions.checked(
        name=name, scale=scale, stripe_m=stripe, replace=replace, start=place, direction=direction
    )
    data = bundle_map(file) if file.suffix.lower() in YAML_SUFFIXES else read_upload(file)
    show(open_lab().import_track(data, options).name, preview, as_json)


@app.command("list")
def list_tracks(as_json: AsJson = False) -> None:
    """List the built-in and imported circuits."""
    from redline_cli.tables import print_tracks

    print_result(open_lab().tracks(), print_tracks, as_json=as_json)


@app.command()
def show(name: str, preview: Preview = None, as_json: AsJson = False) -> None:
    """Describe one circuit."""
    from redline_cli.tables import print_track

    lab = open_lab()
    print_result(lab.track(name), print_track, as_json=as_json)
    if preview:
        from redline.reporting.figures.drawing import save_figure
        from redline.reporting.figures.track import track_figure

        save_figure(track_figure(lab.geometry(name))[0], preview)


@app.command()
def export(name: str) -> None:
    """Print a circuit as CSV, in the form that `import` reads."""
    typer.echo(open_lab().track_csv(name), nl=False)


@app.command()
def delete(name: str) -> None:
    """Remove an imported circuit. Runs on it keep their copy."""
    open_lab().delete_track(name)


@app.command()
def leaderboard(
    name: str, car: str = "planar", simulator: str = "fast", limit: int = 20, as_json: AsJson = False
) -> None:
    """List the quickest laps of a circuit."""
    from redline.spec.options import Ranking
    from redline_cli.tables import print_records

    ranking = Ranking.checked(car=car, simulator=simulator, limit=limit)
    print_result(open_lab().leaderboard(name, ranking), print_records, as_json=as_json)
