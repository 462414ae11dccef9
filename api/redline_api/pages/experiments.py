"""The list of experiments, one experiment, and leaderboards."""

from dataclasses import replace
from typing import Annotated, Literal, get_args

from fastapi import APIRouter, Query, Request, Response

from redline.reporting.summaries import grouped_table, runs_table, tables_of
from redline.results import UNFINISHED, State
from redline.spec.laps import VEHICLES, SimulatorName
from redline.spec.options import Listing, Ranking
from redline_api.heavy.routing import HeavyRoute, heavy
from redline_api.pages.rendering import page, redirect
from redline_api.rest.common import Lab, whole_experiment
from redline_api.rest.experiments import WAKES

router = APIRouter(route_class=HeavyRoute)
_RUNS_PER_PAGE = 100


@router.get("/")
def home(request: Request, lab: Lab, name: str = "", state: str = "", before: str = "") -> Response:
    listing = Listing.checked(name=name or None, state=state or None, before=before or None, limit=30)
    experiments = lab.experiments(listing)
    done = {each.id: lab.progress(each.id).done for each in experiments if each.state in UNFINISHED}
    return page(
        request,
        "home",
        experiments=experiments,
        done=done,
        status=lab.status(),
        listing=listing,
        states=get_args(State),
    )


@router.get("/experiments/{experiment_id}")
@heavy("quick", shared="user")
def experiment(
    request: Request, lab: Lab, experiment_id: str, by: str = "", start: Annotated[int, Query(ge=0)] = 0
) -> Response:
    found = whole_experiment(lab, experiment_id)
    keys = [by] if by in found.swept else found.swept[:1]
    grouped, best = grouped_table(found, keys), tables_of(lab, found).get("best-laps")
    runs = runs_table(found, found.runs[start : start + _RUNS_PER_PAGE])
    return page(
        request,
        "experiment",
        experiment=found,
        progress=lab.progress(found.id),
        by=keys[0] if keys else None,
        grouped=replace(grouped, rows=grouped.rows[:_RUNS_PER_PAGE]),
        best=best and best(),
        runs=replace(runs, header=runs.header[:-1], rows=[row[:-1] for row in runs.rows]),
        start=start,
        per_page=_RUNS_PER_PAGE,
    )


@router.post("/experiments/{experiment_id}/{change}", dependencies=WAKES)
def change_course(lab: Lab, experiment_id: str, change: Literal["cancel", "resume", "delete"]) -> Response:
    {"cancel": lab.cancel, "resume": lab.resume, "delete": lab.delete}[change](experiment_id)
    return redirect("/" if change == "delete" else f"/experiments/{experiment_id}")


@router.get("/leaderboards")
def leaderboards(
    request: Request, lab: Lab, track: str = "simple", car: str = "planar", simulator: str = "fast"
) -> Response:
    ranking = Ranking.checked(car=car, simulator=simulator, limit=50)
    choices = {
        "tracks": sorted({track, *(each.name for each in lab.tracks())}),
        "cars": VEHICLES.names(),
        "simulators": get_args(SimulatorName),
    }
    return page(
        request,
        "leaderboards",
        placings=lab.leaderboard(track, ranking),
        track=track,
        ranking=ranking,
        choices=choices,
    )
