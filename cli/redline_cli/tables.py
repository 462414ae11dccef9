"""Results as text for people."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import typer
from pydantic import BaseModel
from rich.cells import cell_len

from redline.reporting.table import setting
from redline.results import Experiment, ExperimentSummary, Lap, Run, State, TrackInfo
from redline.spec.base import swept_value


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Plain columns, never wrapped or cut, so that ids can be copied and long tables print at once."""
    lines = [
        list(header),
        *(["-" if value is None else str(setting(value)) for value in row] for row in rows),
    ]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    texts = []
    for line in lines:
        padded = (cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))
        texts.append("  ".join(padded).rstrip())
    typer.echo("\n".join([typer.style(texts[0], bold=True), *texts[1:]]))


def print_records(records: Sequence[BaseModel]) -> None:
    rows = [record.model_dump(mode="json", exclude_none=True) for record in records]
    print_table(list(rows[0]) if rows else ["none"], (list(row.values()) for row in rows))


def count_states(counts: Mapping[State, int]) -> str:
    return ", ".join(f"{count:,} {state}" for state, count in counts.items())


def print_experiments(experiments: Sequence[ExperimentSummary]) -> None:
    print_table(
        ("id", "name", "owner", "state", "runs", "created"),
        (
            (
                each.id,
                each.name,
                each.owner,
                each.state,
                count_states(each.counts),
                f"{each.created_at.astimezone():%Y-%m-%d %H:%M}",
            )
            for each in experiments
        ),
    )


def _results(run: Run) -> dict[str, str]:
    results = {each.course: each.result for each in run.finish_rates}
    results = results or {lap.label: lap.result for lap in run.laps}
    if run.training and run.training.games_won:
        results["games won by seat"] = ", ".join(map(str, run.training.games_won))
    return results | {
        f"against {each.opponents}": f"{each.win_rate:.1%} ({each.low:.1%} to {each.high:.1%})"
        for each in run.matches
    }


def print_experiment(experiment: Experiment) -> None:
    laps = [lap for run in experiment.runs for lap in run.laps]
    columns = list(dict.fromkeys(column for run in experiment.runs for column in _results(run)))
    rows = []
    for run in experiment.runs:
        results = _results(run)
        settings = [swept_value(run.spec, key) for key in experiment.swept]
        rows.append(
            [
                run.id,
                *settings,
                run.state,
                f"{run.steps:,}",
                f"{run.train_seconds:.2f} s",
                *map(results.get, columns),
            ]
        )
    print_table(["run", *experiment.swept, "state", "steps", "trained", *columns], rows)
    for run in experiment.runs:
        if run.error:
            typer.echo(f"{run.id}: {run.error}")
    completed = f"; {sum(lap.completed for lap in laps)} of {len(laps)} laps completed" if laps else ""
    typer.echo(f"\n{experiment.name} ({experiment.id}): {count_states(experiment.counts)}{completed}")


def print_laps(laps: Sequence[Lap]) -> None:
    print_table(
        ("track", "result", "attempts", "mean speed", "mean deviation", "max deviation"),
        (
            (
                lap.label,
                lap.result,
                lap.attempts,
                f"{lap.mean_speed_m_s:.2f} m/s",
                f"{lap.mean_deviation_m:.2f} m",
                f"{lap.max_deviation_m:.2f} m",
            )
            for lap in laps
        ),
    )


def print_run(run: Run) -> None:
    facts = run.model_dump(exclude={"id", "spec", "laps", "finish_rates", "matches", "training"})
    if run.finish_rates or not run.laps:
        facts |= _results(run)
    facts |= dict(run.training or {})
    settings = {key: json.dumps(value) for key, value in run.spec.items()}
    print_table(("run", run.id), [fact for fact in (settings | facts).items() if fact[1] is not None])
    if run.laps:
        typer.echo()
        print_laps(run.laps)


def print_tracks(tracks: Sequence[TrackInfo]) -> None:
    print_table(
        ("name", "length", "narrowest", "tightest radius", "source", "sha256"),
        (
            (
                track.name,
                f"{track.length_m:,.1f} m",
                f"{track.narrowest_m} m",
                f"{track.tightest_radius_m} m",
                "built in" if track.built_in else "imported",
                track.sha256[:12],
            )
            for track in tracks
        ),
    )


def print_track(track: TrackInfo) -> None:
    print_tracks([track])
    for repair in track.repairs:
        typer.echo(f"Repair: {repair}")
