"""One child process, as the API sees it."""

import asyncio
import logging
import os
import pickle
import socket
import subprocess
import sys
import weakref
from collections.abc import AsyncIterator
from pathlib import Path

from starlette.concurrency import run_in_threadpool

from redline.errors import UnavailableError
from redline.runtime.slow_work import Cost
from redline_api.heavy.messages import LENGTH, Call, Reply, Setup, TooSlow, encode, spool_path

log = logging.getLogger(__name__)
_CHUNK_BYTES = 256 * 1024
_QUICK_NICENESS = 1
_SLOW_NICENESS = 5
# Otherwise glibc keeps the memory of the largest fit or figure that a child has made.
_MALLOC = {"MALLOC_ARENA_MAX": "1", "MALLOC_MMAP_THRESHOLD_": "4000000", "MALLOC_TRIM_THRESHOLD_": "16000000"}


class Answer:
    """A reply that any number of clients can read. A large one is a file that lasts while they do."""

    def __init__(self, reply: Reply, spool: Path) -> None:
        self.reply = reply
        self.spooled_bytes = 0
        if reply.body is None:
            self._descriptor = os.open(spool, os.O_RDONLY)
            weakref.finalize(self, os.close, self._descriptor)
            spool.unlink()
            self.spooled_bytes = os.fstat(self._descriptor).st_size

    async def chunks(self) -> AsyncIterator[bytes]:
        for offset in range(0, self.spooled_bytes, _CHUNK_BYTES):
            yield await run_in_threadpool(os.pread, self._descriptor, _CHUNK_BYTES, offset)


class Child:
    """Starts at its first call, and again after it has been stopped."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._process: asyncio.subprocess.Process | None = None

    async def _start(self) -> asyncio.subprocess.Process:
        ours, theirs = socket.socketpair()
        self._reader, self._writer = await asyncio.open_connection(sock=ours)
        with theirs:
            # It exits when its input closes, as it does however we end. Ctrl-C is for us alone.
            command = [sys.executable, "-P", "-m", "redline_api.child", str(theirs.fileno())]
            self._process = await asyncio.create_subprocess_exec(
                *command,
                env=_MALLOC | os.environ,
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        niceness = _QUICK_NICENESS if self._setup.quick else _SLOW_NICENESS
        os.setpriority(os.PRIO_PROCESS, self._process.pid, os.nice(0) + niceness)
        self._writer.write(encode(self._setup))
        return self._process

    async def ask(self, call: Call, allowed: Cost) -> Answer | TooSlow:
        """Cancelling this ends the process."""
        if self._process and self._process.returncode is not None:
            await self.stop()
        try:
            process = self._process or await self._start()
            self._writer.write(encode((call, allowed)))
            (length,) = LENGTH.unpack(await self._reader.readexactly(LENGTH.size))
            reply = pickle.loads(await self._reader.readexactly(length))
        except (asyncio.IncompleteReadError, OSError) as error:
            log.error("a child process was lost", extra={"path": call.scope["path"], "cause": repr(error)})
            await self.stop()
            raise UnavailableError(
                "the process that worked on this request ended, perhaps for want of memory"
            ) from None
        except asyncio.CancelledError:
            await self.stop()
            raise
        if isinstance(reply, TooSlow):
            return reply
        return Answer(reply, spool_path(self._setup.folder, process.pid))

    async def stop(self) -> None:
        process = self._process
        if process is None:
            return
        self._process = None
        self._writer.close()
        if process.returncode is None:
            process.kill()
        await process.wait()
        for leftover in self._setup.folder.glob(f"{process.pid}.*"):
            leftover.unlink(missing_ok=True)
