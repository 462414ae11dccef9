"""A child of the API, which answers one heavy request at a time with the API's own routes."""

import asyncio
import gc
import logging
import os
import pickle
import select
import shutil
import socket
import sys
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, BinaryIO

from fastapi import FastAPI
from starlette.types import Message

from redline.errors import UnavailableError
from redline.runtime.array_cache import ARRAYS
from redline.runtime.process import configure_process
from redline.runtime.service import log_as_json
from redline.runtime.slow_work import Cost, SlowWorkError, refusing_slow_work
from redline_api.app import bare_app
from redline_api.heavy.messages import LENGTH, Call, Reply, Setup, TooSlow, encode, spool_path
from redline_db.database import Database
from redline_lab.caches import forget_deleted

log = logging.getLogger(__name__)
_INLINE_BYTES = 512 * 1024
_TIDY_SECONDS = 5


class _Exchange:
    """The server's side of ASGI, for one request."""

    def __init__(self, call: Call, spool: Path, files: ExitStack) -> None:
        self._unread = [{"type": "http.request", "body": call.body}]
        self._spool = spool
        self._files = files
        self._file: BinaryIO | None = None
        self._body = bytearray()
        self._start: Message = {}

    async def receive(self) -> Message:
        # If the client leaves, the API ends this process.
        return self._unread.pop() if self._unread else await asyncio.Future[Message]()

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self._start = message
            return
        chunk = message.get("body", b"")
        if self._file is None and len(self._body) + len(chunk) > _INLINE_BYTES:
            self._file = self._files.enter_context(self._spool.open("wb"))
            self._file.write(self._body)
        (self._file.write if self._file else self._body.extend)(chunk)

    def reply(self) -> Reply:
        length = self._file.tell() if self._file else len(self._body)
        headers = dict(self._start["headers"]) | {b"content-length": b"%d" % length}
        return Reply(self._start["status"], list(headers.items()), None if self._file else bytes(self._body))


async def _answer(app: FastAPI, setup: Setup, call: Call, allowed: Cost) -> Reply | TooSlow:
    try:
        with ExitStack() as files, refusing_slow_work(allowed):
            exchange = _Exchange(call, spool_path(setup.folder, os.getpid()), files)
            await app(call.scope, exchange.receive, exchange.send)
            return exchange.reply()
    except SlowWorkError as error:
        return TooSlow(error.product, error.cost)
    except Exception:
        log.exception("a request failed", extra={"path": call.scope["path"]})
        return Reply(500, [(b"content-type", b"text/plain")], b"Internal Server Error")


def _exit_with_parent(folder: Path) -> None:
    os.read(sys.stdin.fileno(), 1)
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


def _read(stream: BinaryIO) -> Any:
    header = stream.read(LENGTH.size)
    if not header:
        raise EOFError
    return pickle.loads(stream.read(*LENGTH.unpack(header)))


def _serve(link: socket.socket, stream: BinaryIO, setup: Setup) -> None:
    database = Database(setup.database_url)
    app = bare_app(database, setup.quota)
    ARRAYS.folder = setup.folder
    gc.freeze()
    tidied = time.monotonic()
    with asyncio.Runner() as runner:
        while True:
            link.sendall(encode(runner.run(_answer(app, setup, *_read(stream)))))
            if not setup.quick:
                # A figure is a cycle of references, and the collector seldom runs.
                gc.collect()
            called = False
            while not called:
                if time.monotonic() - tidied >= _TIDY_SECONDS:
                    with suppress(UnavailableError):
                        forget_deleted(database)
                    tidied = time.monotonic()
                called = bool(select.select([link], [], [], _TIDY_SECONDS)[0])


def main() -> None:
    configure_process()
    log_as_json()
    logging.getLogger().setLevel(logging.WARNING)
    link = socket.socket(fileno=int(sys.argv[1]))
    stream = link.makefile("rb")
    with suppress(EOFError, ConnectionError, pickle.UnpicklingError):
        setup = _read(stream)
        threading.Thread(target=_exit_with_parent, args=[setup.folder], daemon=True).start()
        with suppress(EOFError, ConnectionError):
            _serve(link, stream, setup)
        _exit_with_parent(setup.folder)


if __name__ == "__main__":
    main()
