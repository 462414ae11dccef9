"""Checks the token and the size of a request before anything reads it."""

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from redline.errors import UnavailableError
from redline.results import User
from redline.spec.limits import MAX_EXPERIMENT_BYTES, MAX_TRACK_BYTES
from redline_api.pages.rendering import redirect
from redline_api.pages.session import COOKIE
from redline_api.problems import API, FOR_PROGRAMS, problem
from redline_db import tokens
from redline_db.database import Database

_OPEN = ("/healthz", "/openapi.json", "/sign-in", "/static/")
_UPLOADS = ("/tracks", "/policies", f"{API}/perception", "/explain/frame")


def _too_large(limit: int) -> str:
    return f"the request is larger than the limit of {limit // 1024:,} KiB"


def _limited(receive: Receive, limit: int) -> Receive:
    received = 0

    async def counting() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        if received > limit:
            raise HTTPException(413, _too_large(limit))
        return message

    return counting


def _unknown() -> Response:
    refusal = problem(401, "send a valid token as `Authorization: Bearer TOKEN`")
    refusal.headers["WWW-Authenticate"] = "Bearer"
    return refusal


def _from_our_page(request: Request) -> bool:
    """SameSite is not enough, because another port of this host counts as the same site."""
    return request.headers.get("origin", "").partition("://")[2] == request.headers.get("host")


class AuthMiddleware:
    """Refuses a request, or else puts its user in `request.state`."""

    def __init__(self, app: ASGIApp, database: Database) -> None:
        self._app = app
        self._database = database

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        limit = MAX_TRACK_BYTES if scope["path"].endswith(_UPLOADS) else MAX_EXPERIMENT_BYTES
        try:
            refusal = await self._refusal(Request(scope), limit)
        except UnavailableError as error:
            refusal = problem(503, str(error))
        respond = refusal or self._app
        return await respond(scope, _limited(receive, limit), send)

    async def _refusal(self, request: Request, limit: int) -> Response | None:
        path = request.scope["path"]
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        by_header = scheme.lower() == "bearer"
        if not path.startswith(_OPEN):
            secret = secret.strip() if by_header else request.cookies.get(COOKIE, "")
            user = await run_in_threadpool(self._holder, secret) if secret else None
            if user is None:
                return _unknown() if path.startswith(FOR_PROGRAMS) else redirect("/sign-in")
            request.state.user = user
            # For an answer that outlasts this check.
            request.state.secret = secret
        if not by_header and request.method not in ("GET", "HEAD") and not _from_our_page(request):
            return problem(403, "a browser may change things only from this server's own pages")
        if int(request.headers.get("content-length", 0)) > limit:
            return problem(413, _too_large(limit))
        if "\0" in path or b"%00" in request.scope["query_string"]:
            return problem(422, "the address holds a NUL character")
        return None

    def _holder(self, secret: str) -> User | None:
        with self._database.autocommit() as connection:
            return tokens.holder(connection, secret)
