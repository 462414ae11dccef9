"""The `perceive` command."""

from pathlib import Path
from typing import Annotated

import typer

from redline_cli.common import AsJson, open_lab, print_json, read_upload

app = typer.Typer()


@app.command()
def perceive(
    file: Annotated[Path, typer.Argument(help="A camera frame.")],
    row: Annotated[
        list[int] | None, typer.Option(help="A row below the horizon. [default: 10, 60, 110]")
    ] = None,
    overlay: Annotated[Path | None, typer.Option(help="Write a PNG of what was found.")] = None,
    as_json: AsJson = False,
) -> None:
    """Find the line in a picture."""
    from base64 import b64decode

    from redline.spec.options import FrameOptions
    from redline_cli.tables import print_table

    options = FrameOptions.checked(rows=row) if row else FrameOptions()
    found = open_lab().perceive(read_upload(file), options)
    if overlay:
        overlay.write_bytes(b64decode(found.overlay_png))
    if as_json:
        print_json(found)
    else:
        print_table(("row", "column", "sector"), zip(found.rows, found.points, found.state, strict=True))
