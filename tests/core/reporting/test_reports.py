import re
import subprocess
import sys
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from redline.driving.tracks import CIRCUITS
from redline.driving.tracks.builtin import builtin_track
from redline.reporting.figures.drawing import figure_bytes, new_plot
from redline.reporting.figures.sweep import sweep_figure
from redline.reporting.report import report_html
from redline.reporting.summaries import beside_pid, grouped_table, tables_of
from redline.results import Experiment, Lap, Matches, Run
from redline.spec.experiment import parse_run

LAB = SimpleNamespace(
    geometry={track.sha256: track for track in map(builtin_track, [*CIRCUITS, "maze", "generated-1"])}.get
)


def lap(track, seconds=None, percent=100.0, number=1, speed=3.0):
    return Lap(
        track=track,
        track_sha256=builtin_track(track).sha256,
        simulator="fast",
        direction="forward",
        lap=number,
        completed=bool(seconds),
        percent=percent,
        seconds=seconds,
        attempts=1,
        max_deviation_m=0,
        mean_deviation_m=0,
        mean_speed_m_s=speed,
        ended="finished" if seconds else "wall",
    )


def run(*laps, matches=(), **given):
    if not matches:
        given.setdefault("evaluate", {"tracks": [each.track for each in laps if each.lap == 1]})
    return Run(
        id="",
        experiment_id="e",
        state="succeeded",
        spec=parse_run(given).model_dump(mode="json"),
        steps=1,
        train_seconds=0,
        policy_sha256=None,
        code_version="1",
        error=None,
        training=None,
        laps=laps,
        matches=matches,
    )


def cards(*rates):
    matches = [
        Matches(opponents=str(at), played=1, wins=0, win_rate=rate, low=0, high=1)
        for at, rate in enumerate(rates)
    ]
    return run(task="chefs_hat", matches=matches)


def experiment(*runs, swept=()):
    return Experiment(
        id="e",
        name="e",
        owner="o",
        state="succeeded",
        created_at=datetime.now(UTC),
        counts={"succeeded": len(runs)},
        swept=swept,
        runs=[each.model_copy(update={"id": f"e-{at}"}) for at, each in enumerate(runs)],
    )


def first_row(table):
    return dict(zip(table.header, table.rows[0], strict=True))


SIMPLE = {"tracks": ["simple"]}
WORSE_AND_BETTER = {
    "weaving at speed": (run(lap("simple", 160, speed=3)), run(lap("simple", 150, speed=2.9))),
    "total time": (
        run(lap("simple", 140), lap("montreal", 500)),
        run(lap("simple", 150), lap("montreal", 480)),
    ),
    "share, not count": (
        run(lap("simple", 140), lap("montreal", 480), lap("maze", percent=9)),
        run(lap("simple", 200)),
    ),
    "laps never begun": (
        run(lap("simple", 140), lap("simple", percent=5, number=2), evaluate=SIMPLE | {"laps": 5}),
        run(lap("simple", 200), lap("maze", percent=5)),
    ),
    "furthest failure": (run(lap("simple", percent=10)), run(lap("simple", percent=80))),
    "later laps": (run(lap("simple", 160), lap("montreal", 300), evaluate=SIMPLE), run(lap("simple", 150))),
    "mean win rate": (cards(0.5, 0.4), cards(0.6)),
}


@pytest.mark.parametrize("case", WORSE_AND_BETTER)
def test_a_report_names_its_best_run_and_the_rule(case, monkeypatch):
    # These runs have no policy to drive a path with.
    monkeypatch.setattr("redline.reporting.report.figures_of", lambda lab, run: {})
    text = report_html(LAB, experiment(*WORSE_AND_BETTER[case]))
    assert re.search("The best run is e-1: the one .*(greatest share|highest mean win rate)", text)


def test_crashes_are_counted_and_keep_their_circuits_column():
    crashes = experiment(*(run(lap("simple", 150), lap("maze", percent=9), seed=seed) for seed in (0, 1)))
    row = first_row(grouped_table(crashes, []))
    assert [row[key] for key in ("failed runs", "laps completed", "of", "failed laps")] == [0, 2, 4, 2]
    assert (row["simple (s)"], row["maze (s)"], row["failed on maze"]) == (150, None, 2)
    tables = tables_of(LAB, crashes)
    assert "maze (s)" in tables["runs"]().header
    assert tables["best-laps"]().rows[1][:3] == ["maze", "planar", None]
    panel = sweep_figure(crashes, "seed").axes[-1]
    assert (panel.get_xlabel(), panel.texts[0].get_text()) == ("maze (s)", "every lap failed")


def test_later_laps_count_only_as_best_laps():
    later = experiment(run(lap("simple", 150), lap("simple", 140), lap("maze", percent=9), evaluate=SIMPLE))
    row = first_row(grouped_table(later, []))
    assert (row["simple (s)"], row["of"], row["failed laps"]) == (150, 1, 0)
    assert first_row(tables_of(LAB, later)["best-laps"]())["best (s)"] == 140


@pytest.mark.parametrize(
    ("given", "speed"),
    [
        ({}, 3),
        ({"actions": [[1, 0], [1, 1]]}, 3),
        ({"actions": [[6, 0], [2, 1]]}, 6),
        ({"agent": {"kind": "pid", "speed": 5}}, 5),
    ],
)
def test_the_pid_may_go_as_fast_as_the_planar_car_was_told_to(given, speed):
    driven = lap("simple", 100)
    seconds, ratio, settings = beside_pid(LAB, run(driven, **given), driven)
    assert settings.startswith(f"{speed} m/s, P ")
    assert 0.9 < seconds * speed / 428.6 < 0.99
    assert ratio == pytest.approx(100 / seconds, rel=0.002)


def test_the_racers_pid_is_tuned_and_shares_the_runs_handicaps():
    driven = lap("simple", 40)
    clear = beside_pid(LAB, run(driven, car="racer"), driven)[0]
    assert clear < 1.3 * 40
    for handicap in ({"sensor_noise": 0.5}, {"command_delay": 7}):
        assert beside_pid(LAB, run(driven, car="racer", **handicap), driven)[0] > clear


def test_matplotlibs_settings_are_left_alone():
    program = """
import matplotlib
before = dict(matplotlib.rcParams.copy())
import redline.reporting.report
from redline.reporting.figures.drawing import FORMATS, figure_bytes, new_plot
for form in FORMATS:
    figure_bytes(new_plot("x", "y")[0], form)
assert dict(matplotlib.rcParams.copy()) == before
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_dollar_stays_text_and_a_pdf_has_no_type_3_font():
    # As mathematics this could not be drawn.
    text = r"$\nonsense{$"
    figure, axes = new_plot(text, "y")
    axes.set_yticks(range(30), [text] * 30)
    axes.plot([0, 1], label=text)
    axes.legend()
    pdf = figure_bytes(figure, "pdf")
    assert b"/CIDFontType2" in pdf
    assert b"/Type3" not in pdf
