"""The `policy` commands."""

from pathlib import Path
from typing import Annotated

import typer

from redline_cli.common import AsJson, open_lab, print_result, read_upload

app = typer.Typer(help="Bring in Q-tables from other tools.", no_args_is_help=True)


@app.command("import")
def import_policy(
    file: Annotated[Path, typer.Argument(help="RL-Studio's .npy, or the thesis's pickle.")],
    rows: Annotated[
        list[str], typer.Option("--rows", "--row", help="The rows that it watched, such as 10,60.")
    ],
    actions: Annotated[str, typer.Option(help="simple, medium, hard, or a list such as '[[3, 0], [2, 1]]'.")],
    name: str = "imported",
    as_json: AsJson = False,
) -> None:
    """Make a run from a Q-table, and time it on the built-in circuits."""
    from redline.driving.foreign.tables import read_foreign_table
    from redline.spec.experiment_file import decode_experiment
    from redline_cli.tables import print_run
    from redline_cli.watching import follow

    listed = " ".join(rows).replace(",", " ").split()
    table = read_foreign_table(
        read_upload(file), name=name, rows=listed, actions=decode_experiment(actions.encode(), is_json=False)
    )
    lab = open_lab()
    experiment = lab.import_policy(table)
    follow(lab, experiment)
    print_result(lab.run(experiment.id).require_success(), print_run, as_json=as_json)
