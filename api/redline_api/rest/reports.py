"""Tables, figures and reports to download."""

from collections.abc import Mapping
from typing import Any, Literal, TypeVar

from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse
from matplotlib.figure import Figure

from redline.errors import NotFoundError
from redline.reporting.figures.drawing import FORMATS, figure_bytes
from redline.reporting.figures.run import figures_of
from redline.reporting.figures.sweep import sweep_figure
from redline.reporting.figures.track import track_figure
from redline.reporting.report import report_html
from redline.reporting.summaries import tables_of
from redline.spec.base import suggestion
from redline_api.heavy.routing import HeavyRoute, heavy
from redline_api.rest.common import CsvResponse, Lab, whole_experiment

router = APIRouter(tags=["reports"], route_class=HeavyRoute)
Found = TypeVar("Found")
Picture = Literal["png", "pdf", "svg"]
_PICTURE: dict[str, Any] = {
    "response_class": Response,
    "responses": {200: {"content": {kind: {} for kind in FORMATS.values()}}},
}


def _named(what: str, name: str, known: Mapping[str, Found]) -> Found:
    if name not in known:
        raise NotFoundError(
            f"there is no {what} '{name}'" + (f"; {suggestion(name, known)}" if known else "")
        )
    return known[name]


def _picture(figure: Figure, form: str) -> Response:
    return Response(figure_bytes(figure, form), media_type=FORMATS[form])


@router.get("/experiments/{experiment_id}/report", response_class=HTMLResponse)
@heavy("slow")
def report(lab: Lab, experiment_id: str) -> HTMLResponse:
    experiment = lab.experiment(experiment_id)
    saved_as = {"Content-Disposition": f'attachment; filename="{experiment.id}.html"'}
    return HTMLResponse(report_html(lab, experiment), headers=saved_as)


@router.get("/experiments/{experiment_id}/tables/{name}", response_class=CsvResponse)
@heavy("quick")
def table(lab: Lab, experiment_id: str, name: str, format: Literal["csv", "tex"] = "csv") -> Response:
    """`runs`, `best-laps`, `settings`, or `by-KEY` for a swept key."""
    tables = tables_of(lab, whole_experiment(lab, experiment_id))
    make_table = _named("table", name, tables)
    if format == "csv":
        return CsvResponse(make_table().csv())
    return Response(make_table().latex(), media_type="application/x-tex")


@router.get("/experiments/{experiment_id}/figures/{key}", **_PICTURE)
@heavy("slow")
def figure_of_sweep(lab: Lab, experiment_id: str, key: str, format: Picture = "png") -> Response:
    experiment = lab.experiment(experiment_id)
    _named("swept key", key, dict.fromkeys(experiment.swept))
    return _picture(sweep_figure(experiment, key), format)


@router.get("/runs/{run_id}/figures/{name}", **_PICTURE)
@heavy("slow", timeless=True)
def figure_of_run(lab: Lab, run_id: str, name: str, format: Picture = "png") -> Response:
    """`reward`, `steps`, `states`, `q-table`, `path-N` for a lap, `success` or `reliability`."""
    _, draw = _named("figure", name, figures_of(lab, lab.run(run_id)))
    picture = _picture(draw(), format)
    # Only a finished run has figures, and it never changes.
    picture.headers["Cache-Control"] = "private, max-age=86400"
    return picture


@router.get("/tracks/{name}/figure", **_PICTURE)
@heavy("slow")
def figure_of_track(lab: Lab, name: str, format: Picture = "png") -> Response:
    return _picture(track_figure(lab.geometry(name))[0], format)
