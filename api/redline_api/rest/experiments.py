"""Submitting experiments, following them, and changing their course."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from typing import Annotated

from fastapi import APIRouter, BackgroundTasks, Depends, Header, Query, Request
from fastapi.responses import StreamingResponse

from redline.driving.foreign.tables import ForeignTable
from redline.errors import FieldError
from redline.results import Experiment, ExperimentSummary, Progress, SweepSize
from redline.spec.options import Listing
from redline_api.heavy.routing import HeavyRoute, heavy
from redline_api.rest.common import EXPERIMENT_BODY, Body, Lab, whole_experiment

router = APIRouter(tags=["experiments"], route_class=HeavyRoute)


async def _wake_workers(request: Request, tasks: BackgroundTasks) -> None:
    tasks.add_task(request.app.state.wake_workers)


WAKES = [Depends(_wake_workers)]
Key = Annotated[
    str | None, Header(max_length=200, description="Sending it again returns the experiment that it made.")
]


class EventStream(StreamingResponse):
    """Server-sent events."""

    media_type = "text/event-stream"


@router.post("/experiments", status_code=202, dependencies=WAKES, openapi_extra=EXPERIMENT_BODY)
@heavy("api", shared="none", wakes=True)
def submit(lab: Lab, body: Body, idempotency_key: Key = None) -> Experiment:
    """Once this answers, every run is stored and will end with one result."""
    return lab.submit(body, idempotency_key)


@router.post("/runs/{run_id}/continue", status_code=202, dependencies=WAKES, openapi_extra=EXPERIMENT_BODY)
@heavy("api", shared="none", wakes=True)
def continue_run(lab: Lab, run_id: str, body: Body, idempotency_key: Key = None) -> Experiment:
    """Submit an experiment that starts from this run's policy. The body holds the keys that change."""
    if not isinstance(body, dict):
        raise FieldError("", "the body should hold the keys that change, or `{}`")
    if "parent" in body:
        raise FieldError("parent", "is the run in the address, so leave it out of the body")
    return lab.submit(body | {"parent": lab.run(run_id).id}, idempotency_key)


@router.post("/policies", status_code=202, dependencies=WAKES)
@heavy("slow", shared="none", wakes=True)
def import_policy(lab: Lab, table: ForeignTable) -> Experiment:
    """Make a run from another tool's Q-table, given as plain data, and time it."""
    return lab.import_policy(table)


@router.post("/experiments/validate", openapi_extra=EXPERIMENT_BODY)
@heavy("api")
def validate(lab: Lab, body: Body) -> SweepSize:
    """Check and size an experiment without running it."""
    return lab.validate(body)


@router.get("/experiments")
def list_experiments(lab: Lab, listing: Annotated[Listing, Query()]) -> list[ExperimentSummary]:
    return lab.experiments(listing)


@router.get("/experiments/{experiment_id}")
@heavy("api")
def show(lab: Lab, experiment_id: str) -> Experiment:
    return whole_experiment(lab, experiment_id)


@router.get("/experiments/{experiment_id}/progress")
def progress(lab: Lab, experiment_id: str) -> Progress:
    return lab.progress(experiment_id)


async def _events(updates: AsyncGenerator[Progress, None]) -> AsyncIterator[str]:
    async with aclosing(updates):
        async for progress in updates:
            yield f"data: {progress.model_dump_json()}\n\n"


@router.get("/experiments/{experiment_id}/events", response_class=EventStream)
def events(request: Request, lab: Lab, experiment_id: str) -> EventStream:
    """Server-sent events, each a `Progress`, until the experiment ends."""
    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    updates = request.app.state.watcher.follow(
        experiment_id, request.state.secret, lab.progress(experiment_id)
    )
    return EventStream(_events(updates), headers=headers)


@router.post("/experiments/{experiment_id}/cancel")
def cancel(lab: Lab, experiment_id: str) -> ExperimentSummary:
    return lab.cancel(experiment_id)


@router.post("/experiments/{experiment_id}/retry", dependencies=WAKES)
def retry(lab: Lab, experiment_id: str) -> ExperimentSummary:
    """Queue the failed runs again."""
    return lab.retry(experiment_id)


@router.post("/experiments/{experiment_id}/resume", dependencies=WAKES)
def resume(lab: Lab, experiment_id: str) -> ExperimentSummary:
    """Queue the cancelled and failed runs again."""
    return lab.resume(experiment_id)


@router.delete("/experiments/{experiment_id}", status_code=204)
def delete(lab: Lab, experiment_id: str) -> None:
    lab.delete(experiment_id)
