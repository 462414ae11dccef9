"""The reliability plot."""

from matplotlib.figure import Figure

from redline.reporting.figures.drawing import new_plot
from redline.results import Method, Reliability

# A bin with fewer trials says more about chance than about the method.
_FEWEST_TRIALS = 20


def reliability_figure(report: dict[Method, Reliability]) -> Figure:
    figure, axes = new_plot("Stated chance of success (%)", "Observed success (%)", 4.2)
    axes.plot([0, 100], [0, 100], ":", color="grey")
    for method, result in reversed(report.items()):
        points = [
            (100 * each.predicted, 100 * each.observed)
            for each in result.bins
            if each.trials >= _FEWEST_TRIALS
        ]
        if points:
            axes.plot(
                *zip(*points, strict=True), "o-", markersize=4, label=f"{method} (error {result.ece:.3f})"
            )
    axes.legend(frameon=False)
    return figure
