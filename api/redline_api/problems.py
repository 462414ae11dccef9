"""Every error as one JSON shape."""

import json
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, Field
from starlette.requests import ClientDisconnect

from redline.errors import STATUSES, BusyError
from redline.spec.base import explain
from redline_api.pages.rendering import page

API = "/api/v1"
FOR_PROGRAMS = (API, "/metrics", "/healthz")
_RETRY_SECONDS = 2


class Problem(BaseModel):
    """The body of every error."""

    detail: str
    field: str | None = Field(default=None, description="The dotted key at fault, if one is.")


RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {"model": Problem, "description": description}
    for status, description in {
        400: "The body cannot be read",
        401: "No valid token",
        403: "It belongs to another user",
        404: "No such thing",
        409: "It clashes with what is stored",
        413: "The body is too large",
        422: "A value is wrong",
        429: "Past the user's quota",
        503: "The store cannot be reached, or too many heavy requests wait; try again",
    }.items()
}


def problem(status: int, detail: str, field: str | None = None) -> Response:
    # Escaping to ASCII lets a message quote input that is not valid Unicode.
    return Response(json.dumps({"detail": detail, "field": field}), status, media_type="application/json")


def status_of(error: Exception) -> int:
    return next(STATUSES[kind] for kind in type(error).__mro__ if kind in STATUSES)


async def _known(request: Request, error: Exception) -> Response:
    if request.url.path.startswith(FOR_PROGRAMS):
        response = problem(status_of(error), str(error), getattr(error, "field", None) or None)
    else:
        response = page(request, "problem", status_of(error), detail=str(error))
    if isinstance(error, BusyError):
        response.headers["Retry-After"] = str(_RETRY_SECONDS)
        if request.method == "GET" and isinstance(response, HTMLResponse):
            response.headers["Refresh"] = str(_RETRY_SECONDS)
    return response


async def _invalid(request: Request, error: Exception) -> Response:
    assert isinstance(error, RequestValidationError)
    first = error.errors()[0]
    return await _known(request, explain(first | {"loc": first["loc"][1:]}))


async def _dropped(*_: Any) -> Response:
    return problem(400, "the upload was cut short")


def install(app: FastAPI) -> None:
    app.add_exception_handler(ClientDisconnect, _dropped)
    for kind in STATUSES:
        app.add_exception_handler(kind, _known)
    app.add_exception_handler(RequestValidationError, _invalid)
