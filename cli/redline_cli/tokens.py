"""The `token` commands."""

from typing import Annotated

import typer

from redline_cli.common import AsJson, open_lab, print_result

app = typer.Typer(help="Make, list and revoke a server's tokens.", no_args_is_help=True)


@app.command()
def create(
    name: Annotated[str, typer.Argument(help="The user that it stands for.")],
    admin: Annotated[bool, typer.Option("--admin", help="May make tokens and change anyone's work.")] = False,
) -> None:
    """Print a new token. It cannot be shown again."""
    from redline.spec.options import TokenRequest

    typer.echo(open_lab().create_token(TokenRequest.checked(user=name, admin=admin)).secret)


@app.command("list")
def list_tokens(as_json: AsJson = False) -> None:
    """List tokens by id."""
    from redline_cli.tables import print_records

    print_result(open_lab().tokens(), print_records, as_json=as_json)


@app.command()
def revoke(token_id: Annotated[str, typer.Argument(metavar="ID", help="From `token list`.")]) -> None:
    """Make a token stop working."""
    open_lab().revoke_token(token_id)
