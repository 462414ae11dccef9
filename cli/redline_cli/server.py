"""Serving the embedded store."""

import signal
import sys
from typing import Annotated

import typer

from redline_cli.common import prints_to_stderr

app = typer.Typer()


@app.command()
def serve(
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8000,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    jobs: Annotated[
        int | None, typer.Option(min=0, max=1024, help="Workers. [default: one per core]")
    ] = None,
) -> None:
    """Run the API, pages and workers on the embedded store, with no Docker."""
    from redline.runtime.cores import cores
    from redline.spec.options import TokenRequest
    from redline_api.app import create_app, listen, serve
    from redline_lab.connect import open_database
    from redline_lab.server_settings import ServerSettings
    from redline_lab.store_lab import StoreLab
    from redline_trainer.runner.embedded import standing_workers

    listener = listen(host, port)
    database = open_database()
    # uvicorn sends itself the signal again once it has stopped, and runs must checkpoint before we go.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    lab = StoreLab(database)
    token = lab.create_token(TokenRequest(user=lab.user.name, admin=True))
    typer.echo(f"Open http://{host}:{port}/sign-in?token={token.secret}", err=True)
    typer.echo("For scripts and other users: redline token create NAME", err=True)
    try:
        with prints_to_stderr(), standing_workers(database, cores() if jobs is None else jobs):
            serve(create_app(database, ServerSettings().quota), listener)
    finally:
        lab.revoke_token(token.id)
