"""Putting the API together."""

import gc
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version
from typing import Any

import uvicorn
from fastapi import APIRouter, Depends, FastAPI
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from pydantic.json_schema import models_json_schema

from redline.errors import UserError
from redline.spec.limits import DEFAULT_QUOTA
from redline_api import monitoring, problems
from redline_api.auth import AuthMiddleware
from redline_api.heavy.pool import Pool
from redline_api.pages import experiments as experiment_pages
from redline_api.pages import runs as run_pages
from redline_api.pages import session, submitting
from redline_api.pages import tracks as track_pages
from redline_api.rest import experiments, explanations, perception, reports, runs, tokens, tracks
from redline_api.rest.common import CardsExperiment, DrivingExperiment, refuse_unknown_options
from redline_api.watcher import Watcher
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


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    app.state.pool = Pool(app.state.database, app.state.quota)
    try:
        yield
    finally:
        await app.state.pool.close()


def bare_app(database: Database, quota: int) -> FastAPI:
    """The routes alone, which answer in this process and take the user from the request's state."""
    # FastAPI's own documentation pages load scripts from a CDN.
    app = _Api(
        title="Redline", version=version("redline-lab"), docs_url=None, redoc_url=None, lifespan=_lifespan
    )
    app.state.database = database
    app.state.quota = quota
    app.state.wake_workers = lambda: None
    app.state.pool = None
    # `AuthMiddleware` checks the token. This dependency puts it in the schema.
    rest = APIRouter(
        prefix=problems.API,
        dependencies=[Depends(HTTPBearer(auto_error=False)), Depends(refuse_unknown_options)],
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
    return app


def create_app(
    database: Database, quota: int = DEFAULT_QUOTA, wake_workers: Callable[[], None] = lambda: None
) -> FastAPI:
    app = bare_app(database, quota)
    app.state.wake_workers = wake_workers
    app.state.watcher = Watcher(database)
    app.add_middleware(AuthMiddleware, database=database)
    app.add_middleware(monitoring.MetricsMiddleware)
    return app


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise UserError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    # asyncio turns Nagle's algorithm off only on sockets that name their protocol.
    return socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP, listener.detach())


def serve(app: FastAPI, listener: socket.socket) -> None:
    """Takes over the process until a signal ends it."""
    # Otherwise a large answer waits while the collector walks every imported module.
    gc.freeze()
    # Progress streams last as long as their experiments, so they are cut short at shutdown.
    config = uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=2)
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
