"""The figures of one run."""

from collections.abc import Callable
from functools import partial
from itertools import takewhile

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from redline.driving.tracks.track import Track
from redline.formats.arrays import Array
from redline.lab import Lab
from redline.reporting.figures.calibration import reliability_figure
from redline.reporting.figures.drawing import BLUE, new_plot
from redline.reporting.figures.track import track_figure
from redline.results import Episodes, Lap, QState, QTable, Run
from redline.spec.laps import LapRequest
from redline.tasks import TASKS
from redline.tasks.base import Curve

_MOST_STATES = 24
_CURVE_POINTS = 60
_PATH_POINTS = 1500


def _curve(entries: list[Episodes], up: str, value: Callable[[Episodes], float]) -> Figure:
    figure, axes = new_plot("Training steps (thousands)", up)
    steps, values = np.array([each.end_step / 1000 for each in entries]), np.array(list(map(value, entries)))
    axes.plot(steps, values, linewidth=0.6, alpha=0.3, color=BLUE)
    if entries:
        weights = np.array([each.episodes for each in entries])
        parts = np.array_split(np.arange(len(entries)), min(len(entries), _CURVE_POINTS))
        axes.plot(
            [steps[part].mean() for part in parts],
            [np.average(values[part], weights=weights[part]) for part in parts],
            color=BLUE,
        )
    return figure


def _commonest(table: QTable) -> tuple[list[QState], list[str], str]:
    states = sorted(table.states, key=lambda state: -sum(state.visits))[:_MOST_STATES]
    states.sort(key=lambda state: [99 if sector is None else -sector for sector in state.sectors])
    names = [
        ", ".join("lost" if sector is None else str(sector) for sector in state.sectors) for state in states
    ]
    of = f" ({len(states)} commonest of {len(table.states):,})" if len(states) < len(table.states) else ""
    return (
        states,
        names,
        ("Sector by row, left positive" if table.rows else ", ".join(table.columns)[:50]) + of,
    )


def _visits(table: QTable) -> Figure:
    states, names, label = _commonest(table)
    figure, axes = new_plot("Visits (steps)", label, 4.4)
    axes.barh(
        range(len(states)), [sum(state.visits) for state in states], log=True, color=BLUE, tick_label=names
    )
    axes.invert_yaxis()
    axes.minorticks_off()
    axes.xaxis.set_major_formatter("{x:,.0f}")
    return figure


def _heat_map(table: QTable) -> Figure:
    states, names, label = _commonest(table)
    figure, axes = new_plot(
        "Action: " + ", ".join(f"{name} ({unit})" for name, unit in table.controls.items()), label, 4.4
    )
    values = np.array([state.values for state in states])
    figure.colorbar(
        axes.pcolormesh(np.arange(values.shape[1]), np.arange(len(values)), values),
        label="Q (reward); a dot marks the best",
    )
    axes.plot(
        values.argmax(axis=1), range(len(states)), "o", color="white", markeredgecolor="black", markersize=4
    )
    axes.set_xticks(
        range(len(table.actions)),
        [", ".join(f"{value:g}" for value in command) for command in table.actions],
        rotation=60 * (len(table.actions) > 5),
    )
    axes.set_yticks(range(len(states)), names)
    axes.invert_yaxis()
    return figure


def _path(track: Track, trace: Array, lap: Lap) -> Figure:
    figure, axes = track_figure(track)
    kept = trace[:: len(trace) // _PATH_POINTS + 1]
    points = np.column_stack([kept["x"], kept["y"]])
    path = LineCollection(
        list(np.stack([points[:-1], points[1:]], axis=1)),
        array=kept["v"][1:],
        cmap="plasma",
        linewidth=2.5,
        capstyle="round",
        clim=(0, max(trace["v"].max(), 0.1)),
    )
    figure.colorbar(axes.add_collection(path), label="Speed (m/s)", shrink=0.8)
    if not lap.completed:
        axes.plot(
            trace["x"][-1], trace["y"][-1], "X", color="red", markersize=10, label=lap.ended.replace("_", " ")
        )
    axes.legend(frameon=False)
    return figure


def request_of(run: Run, position: int) -> LapRequest:
    """What drives a stored lap again, on the very track that it was driven on."""
    lap = run.laps[position]
    later = list(takewhile(lambda each: each.lap > 1, run.laps[position + 1 :]))
    options = lap.model_dump(include={"simulator", "look", "direction", "attempts", "start"})
    return LapRequest.checked(track=lap.track_sha256, laps=lap.lap + len(later), **options)


def figures_of(lab: Lab, run: Run) -> dict[str, tuple[str, Callable[[], Figure]]]:
    """By name, each with its title. A figure is drawn only when it is called."""

    def curve(which: Curve) -> Figure:
        return _curve(lab.episodes(run.id), which.label, which.value)

    def path(position: int) -> Figure:
        request = request_of(run, position)
        return _path(lab.geometry(request.track), lab.path(run.id, request), run.laps[position])

    figures: dict[str, tuple[str, Callable[[], Figure]]] = {}
    training, task = run.training, TASKS[run.spec["task"]]
    if training and training.episodes:
        figures |= {name: (each.title, partial(curve, each)) for name, each in task.curves(run).items()}
    if training and training.table_states:
        figures["states"] = ("State counts", lambda: _visits(lab.q_table(run.id)))
        figures["q-table"] = ("Q-table", lambda: _heat_map(lab.q_table(run.id)))
    for position, lap in enumerate(run.laps):
        if lap.lap == 1 and not (lap.start and lap.completed and run.spec["evaluate"].get("starts")):
            figures[f"path-{position}"] = (f"Path on {lap.label}", partial(path, position))
    if training and task.shows_reliability(run):
        figures["reliability"] = (
            "Reliability of explanations",
            lambda: reliability_figure(lab.calibration(run.id)),
        )
    return figures
