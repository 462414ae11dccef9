"""Putting the API together."""

import gc
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import uvicorn
from fastapi import APIRouter, Depends, FastAPI
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from pydantic.json_schema import models_json_schema

from redline.limits import DEFAULT_QUOTA
from redline_api import monitoring, problems
from redline_api.gate import Gate
from redline_api.pages import experiments as experiment_pages
from redline_api.pages import runs as run_pages
from redline_api.pages import session, submitting
from redline_api.pages import tracks as track_pages
from redline_api.rest import experiments, explanations, perception, reports, runs, tokens, tracks
from redline_api.rest.common import CardsExperiment, DrivingExperiment
from redline_db.database import Database


class _Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        # Experiments are decoded by the same code as files, so FastAPI does not know their model.
        schema = super().openapi()
        _, models = models_json_schema(
            [(DrivingExperiment, "validation"), (CardsExperiment, "validation")],
            ref_template="#/components/schemas/{model}",
        )
        schema["components"]["schemas"] |= models["$defs"]
        return schema


def create_app(
    database: Database, quota: int = DEFAULT_QUOTA, wake_workers: Callable[[], None] = lambda: None
) -> FastAPI:
    # FastAPI's own documentation pages load scripts from a CDN.
    app = _Api(title="Redline", version=version("redline-lab"), docs_url=None, redoc_url=None)
    app.state.database, app.state.quota, app.state.wake_workers = database, quota, wake_workers
    # The gate checks the token. This dependency puts it in the schema.
    rest = APIRouter(
        prefix=problems.API,
        dependencies=[Depends(HTTPBearer(auto_error=False))],
        responses=problems.RESPONSES,
    )
    for router in (
        experiments.router,
        runs.router,
        explanations.router,
        perception.router,
        tracks.router,
        tokens.router,
        reports.router,
        monitoring.rest,
    ):
        rest.include_router(router)
    app.include_router(rest)
    app.include_router(monitoring.router)
    for part in (session, experiment_pages, submitting, run_pages, track_pages):
        app.include_router(part.router, include_in_schema=False)
    app.mount("/static", StaticFiles(packages=[("redline_api.pages", "static")]))
    problems.install(app)
    app.add_middleware(Gate, database=database)
    app.add_middleware(monitoring.Stopwatch)
    return app


def serve(app: FastAPI, host: str, port: int) -> None:
    # Otherwise a large answer waits while the collector walks every imported module.
    gc.freeze()
    gc.set_threshold(10_000)
    # Progress streams last as long as their experiments, so they are cut short at shutdown.
    uvicorn.run(app, host=host, port=port, log_config=None, access_log=False, timeout_graceful_shutdown=2)
