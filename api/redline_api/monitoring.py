"""Health, Prometheus metrics and the request log."""

import logging
import time
from typing import get_args

from fastapi import APIRouter, Request
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, Gauge, Histogram, generate_latest
from sqlalchemy import select
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from redline.results import LabStatus, State
from redline_api.rest.common import Lab

router = APIRouter(tags=["monitoring"])
rest = APIRouter(tags=["monitoring"])
log = logging.getLogger(__name__)

_REQUESTS = Histogram("redline_request_seconds", "Time to the start of an answer", ["route", "status"])
_RUNS = Gauge("redline_runs", "Stored runs", ["state"])
_HEAVY = Gauge("redline_heavy_jobs", "Distinct heavy requests", ["state"])
_SERVICES = Gauge("redline_services", "Services heard from lately", ["kind"])


@router.get("/healthz")
def health(request: Request) -> dict[str, str]:
    """Needs no token. Answers 503 while the store cannot be reached."""
    with request.app.state.database.reading() as connection:
        connection.execute(select(1))
    return {"status": "ok"}


@rest.get("/status")
def status(lab: Lab) -> LabStatus:
    return lab.status()


@router.get("/metrics", include_in_schema=False)
def metrics(request: Request, lab: Lab) -> PlainTextResponse:
    for state, count in request.app.state.pool.counts().items():
        _HEAVY.labels(state).set(count)
    now = lab.status()
    for state in get_args(State):
        _RUNS.labels(state).set(now.runs.get(state, 0))
    for kind in ("worker", "scheduler", "gazebo", "perception", "ros-master"):
        _SERVICES.labels(kind).set(len(now.services.get(kind, [])))
    return PlainTextResponse(generate_latest(), media_type=CONTENT_TYPE_LATEST)


class MetricsMiddleware:
    """Times and logs each request, up to the start of its answer."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began = time.perf_counter()

        async def noting(message: Message) -> None:
            if message["type"] == "http.response.start" and scope["path"] != "/healthz":
                seconds = time.perf_counter() - began
                route = getattr(scope.get("route"), "name", "none")
                _REQUESTS.labels(route, message["status"]).observe(seconds)
                user = scope.get("state", {}).get("user")
                facts = {"method": scope["method"], "path": scope["path"], "status": message["status"]}
                log.info("request", extra=facts | {"user": user and user.name, "seconds": round(seconds, 4)})
            await send(message)

        await self._app(scope, receive, noting)
