"""One HTML file that holds an experiment's tables and figures, and each of them as a download."""

from base64 import b64encode
from collections.abc import Callable
from functools import partial
from itertools import islice

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from redline.lab import Lab
from redline.reporting.figures.drawing import figure_bytes
from redline.reporting.figures.run import figures_of
from redline.reporting.figures.sweep import sweep_figure
from redline.reporting.ranking import best_run, rule_for
from redline.reporting.summaries import tables_of
from redline.reporting.table import shown
from redline.results import Experiment

_MOST_SWEEP_FIGURES = 8
_MOST_RUN_FIGURES = 7


def _data_uri(data: str | bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{b64encode(data.encode() if isinstance(data, str) else data).decode()}"


def report_html(lab: Lab, experiment: Experiment) -> str:
    makers: list[tuple[str, str, Callable[[], Figure]]] = [
        (f"by-{key}", f"Results by {key}", partial(sweep_figure, experiment, key))
        for key in experiment.swept[:_MOST_SWEEP_FIGURES]
    ]
    best = best_run(lab, experiment.runs)
    if best:
        own = (item for item in figures_of(lab, best).items() if item[0] != "reliability")
        makers += [
            (name, f"{title}, of the best run ({best.id})", make)
            for name, (title, make) in islice(own, _MOST_RUN_FIGURES)
        ]
    figures = []
    for name, title, make in makers:
        figure = make()
        figures.append((name, title, figure_bytes(figure, "png"), figure_bytes(figure, "pdf")))
    templates = Environment(
        loader=PackageLoader("redline.reporting", "."), autoescape=True, undefined=StrictUndefined
    )
    templates.filters |= {"shown": shown, "data_uri": _data_uri}
    tables = [make() for make in tables_of(lab, experiment).values()]
    return templates.get_template("report.html").render(
        experiment=experiment, tables=tables, figures=figures, best=best, rule=best and rule_for(best)
    )
