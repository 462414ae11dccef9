"""A sweep's results against one of its keys."""

from matplotlib.figure import Figure

from redline.reporting.figures.drawing import BLUE, new_panels
from redline.reporting.groups import group_runs, headings_of
from redline.reporting.table import shown
from redline.results import Experiment

_MOST_PANELS, _MOST_GROUPS, _LABEL_LETTERS = 4, 30, 22


def sweep_figure(experiment: Experiment, key: str) -> Figure:
    every = group_runs(experiment.runs, [key])
    groups = every[:_MOST_GROUPS]
    estimates = [group.estimates() for group in groups]
    headings = headings_of([run for group in groups for run in group.runs])[:_MOST_PANELS]
    drives = any(group.laps[1] for group in groups)
    count = max(len(headings) + drives, 1)
    figure, panels = new_panels(count, 0.6 + count * (0.65 + 0.2 * len(groups)))
    for axes in panels:
        axes.set_yticks(range(len(groups)), [shown(group.settings[0])[:_LABEL_LETTERS] for group in groups])
        axes.set_ylim(len(groups) - 0.5, -0.5)
    figure.supylabel(
        key + (f" (first {len(groups)} of {len(every):,})" if len(groups) < len(every) else ""),
        fontsize="medium",
    )
    if drives:
        panels[0].barh(
            range(len(groups)),
            [100 * group.laps[0] / max(group.laps[1], 1) for group in groups],
            0.6,
            color=BLUE,
        )
        panels.pop(0).set(xlabel="Laps completed (%)", xlim=(0, 100))
    for axes, heading in zip(panels, headings, strict=False):
        points = [
            (found[heading].mean, row, found[heading].margin or 0)
            for row, found in enumerate(estimates)
            if heading in found
        ]
        if points:
            means, rows, margins = zip(*points, strict=True)
            axes.errorbar(means, rows, xerr=margins, fmt="o", capsize=3)
        else:
            axes.set_xticks([])
        for row, group in enumerate(groups):
            if group.failed_laps[heading] and heading not in estimates[row]:
                axes.text(0.02, row, "every lap failed", va="center", transform=axes.get_yaxis_transform())
        axes.set(xlabel=heading, xlim=(max(axes.get_xlim()[0], 0), None))
    return figure
