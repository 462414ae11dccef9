"""Marking routes as heavy, and handing their requests to the pool."""

import asyncio
import hashlib
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from fastapi.routing import APIRoute
from starlette.background import BackgroundTask
from starlette.types import Receive, Scope, Send

from redline.runtime.slow_work import Cost, SlowWorkError, refusing_slow_work
from redline_api.heavy.messages import Call
from redline_api.heavy.pool import Job, Pool
from redline_api.heavy.process import Answer

Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])
Start = Literal["api", "quick", "slow"]
Sharing = Literal["none", "user", "everyone"]
_SCOPE_KEYS = ("type", "http_version", "method", "scheme", "path", "root_path", "query_string", "headers")
# What nginx logs for a client that has left.
_CLIENT_LEFT = 499


@dataclass(frozen=True)
class _Weight:
    start: Start
    shared: Sharing
    timeless: bool
    wakes: bool


_WEIGHTS: dict[Callable[..., Any], _Weight] = {}


def heavy(
    start: Start, *, shared: Sharing = "everyone", timeless: bool = False, wakes: bool = False
) -> Callable[[Endpoint], Endpoint]:
    """Marks an endpoint of a router whose class is `HeavyRoute`.

    Args:
        start: Where it is tried first. It moves to a slow child if it announces slow work.
        shared: Whose identical requests get one answer. A page names its user.
        timeless: Its answer never changes, so a request may share one that is already under way.
        wakes: It may queue runs, and a child cannot wake the workers.
    """

    def mark(endpoint: Endpoint) -> Endpoint:
        _WEIGHTS[endpoint] = _Weight(start, shared, timeless, wakes)
        return endpoint

    return mark


class _Spooled(StreamingResponse):
    def __init__(self, pool: Pool, user: str, answer: Answer) -> None:
        super().__init__(answer.chunks(), answer.reply.status)
        self._sending = pool.sending(user, answer)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._sending:
            await super().__call__(scope, receive, send)
        # The file goes with its last reader, which must not wait for the collector.
        del self.body_iterator, self._sending


def _job(request: Request, body: bytes, weight: _Weight) -> Job:
    user = request.state.user
    scope = {key: request.scope[key] for key in _SCOPE_KEYS} | {"state": {"user": user}}
    key = (
        request.method,
        request.scope["path"],
        request.scope["query_string"],
        request.headers.get("content-type"),
        hashlib.sha256(body).digest(),
        (user.name, user.admin) if weight.shared == "user" else None,
    )
    shared = weight.shared != "none"
    cost = Cost.QUICK if weight.start == "quick" else Cost.SLOW
    return Job(Call(scope, body), key if shared else None, cost, weight.timeless)


async def _delegate(pool: Pool, request: Request, body: bytes, weight: _Weight) -> Response:
    user = request.state.user.name
    with pool.admitting(user, len(body)):
        answering = asyncio.create_task(pool.answer(user, _job(request, body, weight)))
        # The body has been read, so the next message says that the client has left.
        leaving = asyncio.ensure_future(request.receive())
        try:
            done, _ = await asyncio.wait([answering, leaving], return_when=asyncio.FIRST_COMPLETED)
        finally:
            answering.cancel()
            leaving.cancel()
    if answering not in done:
        return Response(status_code=_CLIENT_LEFT)
    answer = answering.result()
    reply = answer.reply
    response = _Spooled(pool, user, answer) if reply.body is None else Response(reply.body, reply.status)
    response.raw_headers = list(reply.headers)
    if weight.wakes:
        response.background = BackgroundTask(request.app.state.wake_workers)
    return response


class HeavyRoute(APIRoute):
    """A child runs the same routes with no pool, and so answers for itself."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        weight = _WEIGHTS.get(self.endpoint)
        if weight is None:
            return handle

        async def route(request: Request) -> Response:
            pool = request.app.state.pool
            if pool is None:
                return await handle(request)
            body = await request.body()
            if weight.start == "api":
                try:
                    with refusing_slow_work():
                        return await handle(request)
                except SlowWorkError:
                    pass
            return await _delegate(pool, request, body, weight)

        return route
