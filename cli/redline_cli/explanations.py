"""The `explain` and `calibration` commands."""

from pathlib import Path
from typing import Annotated

import typer

from redline_cli.common import AsJson, RunId, checked_options, open_lab, print_json, read_upload

app = typer.Typer()


def _share(value: float | None, form: str = ".1%") -> str | None:
    return None if value is None else format(value, form)


@app.command()
def explain(
    context: typer.Context,
    run_id: RunId,
    state: Annotated[str | None, typer.Option(help="A sector for each row, such as 2,-1,lost.")] = None,
    frame: Annotated[Path | None, typer.Option(help="A camera frame.")] = None,
    speed: Annotated[float | None, typer.Option(help="The car's own m/s, with a state or frame.")] = None,
    turn: Annotated[float | None, typer.Option(help="The car's own rad/s.")] = None,
    track: Annotated[str | None, typer.Option(help="With --step, a moment of a lap.")] = None,
    match: Annotated[int | None, typer.Option(help="With --step, a turn of a sample match.")] = None,
    step: int | None = None,
    hand: Annotated[str | None, typer.Option(help="Cards, such as 3,5,5,J.")] = None,
    board: str | None = None,
    others: Annotated[str | None, typer.Option(help="The next three players' numbers of cards.")] = None,
    played: Annotated[str | None, typer.Option(help="Cards discarded before the board's.")] = None,
    passed: Annotated[
        str | None, typer.Option(help="Which of the next three have passed, such as 1,3.")
    ] = None,
    opening: Annotated[bool, typer.Option("--opening", help="It is the match's first turn.")] = False,
    method: Annotated[str, typer.Option(help="memory, learning, introspection or calibrated")] = "calibrated",
    why_not: Annotated[int | None, typer.Option(help="An action to compare with the chosen one.")] = None,
    as_json: AsJson = False,
) -> None:
    """Give each action's chance of success, and say why one was chosen."""
    from redline.spec.questions import Question
    from redline_cli.tables import print_table

    question = checked_options(Question, context)
    found = open_lab().explain(run_id, question, read_upload(frame) if frame else None)
    if as_json:
        return print_json(found)
    print_table(
        ("", "action", "", "chance", "from", "to", "trials"),
        (
            [
                "*" * (each.action == found.chosen),
                each.action,
                each.label,
                *map(_share, (each.probability, each.low, each.high)),
                each.experience,
            ]
            for each in found.actions
        ),
    )
    return typer.echo("\n".join(filter(None, ["\n" + (found.why_not or found.why), found.note])))


@app.command()
def calibration(
    run_id: RunId,
    plot: Annotated[Path | None, typer.Option(help="Write the reliability plot: .png, .pdf or .svg.")] = None,
    as_json: AsJson = False,
) -> None:
    """Check each method's probabilities against fresh episodes."""
    from redline_cli.tables import print_table

    report = open_lab().calibration(run_id)
    if plot:
        from redline.reporting.figures.calibration import reliability_figure
        from redline.reporting.figures.drawing import save_figure

        save_figure(reliability_figure(report), plot)
    if as_json:
        return print_json(report)
    return print_table(
        ("method", "calibration error", "Brier score", "of the base rate", ""),
        (
            [
                name,
                *(_share(value, ".4f") for value in (each.ece, each.brier, each.base_rate_brier)),
                each.note or "",
            ]
            for name, each in report.items()
        ),
    )
