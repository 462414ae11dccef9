"""Admitting heavy requests, sharing them, and giving users turns at the children.

The quick child answers from what is already worked out, such as a replay's next step. If it finds that
slow work comes first, the request moves to a slow child, and others that need the same product wait for it.
"""

import asyncio
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from redline.errors import BusyError
from redline.runtime.slow_work import Cost
from redline_api.heavy.messages import Call, Setup, TooSlow
from redline_api.heavy.process import Answer, Child
from redline_db.database import Database

SLOW_CHILDREN = 2
MAX_REQUESTS = 512
MAX_REQUESTS_PER_USER = 128
MAX_UPLOADED_BYTES = 128 * 2**20
MAX_UPLOADED_BYTES_PER_USER = 48 * 2**20
MAX_UNREAD_BYTES_PER_USER = 2**30
# Clients and proxies give up on a request that stays silent.
MAX_WAIT_SECONDS = 50
# Work that is nearly done costs less than a new process, and a reloaded page finds its work still going.
_SLOW_GRACE_SECONDS = 2
_QUICK_GRACE_SECONDS = 20
# A slow child then ends, to give its memory back.
_IDLE_SECONDS = 120


@dataclass(eq=False)
class Job:
    call: Call
    # Equal for requests that have the same answer. None if it must not be shared.
    key: Hashable | None
    first_cost: Cost
    # Whether its answer is still right for a request that comes after it has begun.
    timeless: bool
    # One entry for each request that waits for it.
    users: list[str] = field(default_factory=list)
    # What it has been found to need first, and at what cost.
    product: str | None = None
    cost: Cost = field(init=False)
    # The user whose turn it took.
    payer: str | None = None
    task: asyncio.Task[None] | None = None
    outcome: asyncio.Future[Answer | Exception] = field(default_factory=asyncio.Future)

    def __post_init__(self) -> None:
        self.cost = self.first_cost

    @property
    def quick(self) -> bool:
        return self.cost == Cost.QUICK


@contextmanager
def _counted(counter: Counter[str], user: str, amount: int) -> Iterator[None]:
    counter[user] += amount
    try:
        yield
    finally:
        counter[user] -= amount


class Pool:
    """Lives in the event loop, so it needs no locks."""

    def __init__(self, database: Database, quota: int) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="redline-api-"))
        url = database.engine.url.render_as_string(hide_password=False)
        self._quick = Child(Setup(url, quota, self._folder, quick=True))
        slow = [Child(Setup(url, quota, self._folder, quick=False)) for _ in range(SLOW_CHILDREN)]
        self._children = [self._quick, *slow]
        self._running: dict[Child, Job] = {}
        self._waiting: list[Job] = []
        self._retiring: dict[Child, asyncio.Task[None]] = {}
        # When each user's last turn ended, with quick children and with slow ones.
        self._served: dict[tuple[str, bool], float] = {}
        self._requests: Counter[str] = Counter()
        self._uploaded: Counter[str] = Counter()
        self._unread: Counter[str] = Counter()

    def counts(self) -> dict[str, int]:
        return {"running": len(self._running), "waiting": len(self._waiting)}

    @contextmanager
    def admitting(self, user: str, body_bytes: int) -> Iterator[None]:
        for counter, amount, limit, own_limit, what in (
            (self._requests, 1, MAX_REQUESTS, MAX_REQUESTS_PER_USER, "heavy requests"),
            (self._uploaded, body_bytes, MAX_UPLOADED_BYTES, MAX_UPLOADED_BYTES_PER_USER, "uploaded bytes"),
        ):
            if counter[user] + amount > own_limit:
                raise BusyError(f"a user may have {own_limit:,} {what} waiting; try again shortly")
            if counter.total() + amount > limit:
                raise BusyError(f"the server has its limit of {limit:,} {what} waiting; try again shortly")
        with _counted(self._requests, user, 1), _counted(self._uploaded, user, body_bytes):
            yield

    @contextmanager
    def sending(self, user: str, answer: Answer) -> Iterator[None]:
        """A user who leaves too much on our disk gets no slow turn until it is read."""
        try:
            with _counted(self._unread, user, answer.spooled_bytes):
                yield
        finally:
            self._dispatch()

    async def answer(self, user: str, job: Job) -> Answer:
        """Cancelling this drops the job, unless another request waits for it."""
        job = self._shared(job)
        job.users.append(user)
        try:
            self._dispatch()
            while not job.outcome.done():
                await asyncio.wait([job.outcome], timeout=MAX_WAIT_SECONDS)
                if job in self._waiting:
                    raise BusyError(f"the request waited {MAX_WAIT_SECONDS} s for a turn; try again shortly")
        finally:
            job.users.remove(user)
            self._left(job)
        outcome = job.outcome.result()
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def _shared(self, job: Job) -> Job:
        begun = [each for each in self._running.values() if job.timeless and each.task]
        for other in (*begun, *self._waiting):
            if job.key is not None and other.key == job.key:
                return other
        self._waiting.append(job)
        return job

    def _left(self, job: Job) -> None:
        if job.users or job.outcome.done():
            return
        if job in self._waiting:
            self._waiting.remove(job)
            return
        grace = _QUICK_GRACE_SECONDS if job.quick else _SLOW_GRACE_SECONDS
        asyncio.get_running_loop().call_later(grace, self._drop_unwanted, job)

    def _drop_unwanted(self, job: Job) -> None:
        if job.users or job.task is None:
            return
        if job.product and any(other.product == job.product for other in self._waiting):
            asyncio.get_running_loop().call_later(_SLOW_GRACE_SECONDS, self._drop_unwanted, job)
            return
        job.task.cancel()
        job.task = None

    def _next(self, quick: bool) -> tuple[str, Job] | None:
        """The oldest job of the user who was served longest ago. A user gets one slow child at a time."""
        running = [job for job in self._running.values() if job.quick == quick]
        busy = {job.payer for job in running}
        under_way = {job.product for job in running if job.product}
        # Large work takes turns, to bound memory.
        room = Cost.SLOW if any(job.cost == Cost.LARGE for job in running) else Cost.LARGE
        ready = (
            (user, job)
            for job in self._waiting
            if job.quick == quick and job.cost <= room and job.product not in under_way
            for user in job.users
            if quick or (user not in busy and self._unread[user] < MAX_UNREAD_BYTES_PER_USER)
        )
        return min(ready, key=lambda pair: self._served.get((pair[0], quick), 0.0), default=None)

    def _dispatch(self) -> None:
        for child in self._children:
            if child not in self._running and (turn := self._next(child is self._quick)):
                user, job = turn
                if retiring := self._retiring.pop(child, None):
                    retiring.cancel()
                self._waiting.remove(job)
                self._running[child] = job
                job.payer = user
                job.task = asyncio.create_task(self._run(child, job, user))

    async def _run(self, child: Child, job: Job, user: str) -> None:
        try:
            self._settle(job, await child.ask(job.call, job.cost))
        except Exception as error:
            job.outcome.set_result(error)
        finally:
            job.task = None
            del self._running[child]
            self._served[user, child is self._quick] = time.monotonic()
            if child is not self._quick:
                self._retiring[child] = asyncio.create_task(self._retire(child))
            self._dispatch()

    def _settle(self, job: Job, result: Answer | TooSlow) -> None:
        for other in self._waiting:
            if job.product and other.product == job.product:
                other.cost = other.first_cost
                other.product = None
        if isinstance(result, Answer):
            job.outcome.set_result(result)
        elif job.users:
            job.cost = result.cost
            job.product = result.product
            self._waiting.append(job)

    @staticmethod
    async def _retire(child: Child) -> None:
        await asyncio.sleep(_IDLE_SECONDS)
        await child.stop()

    async def close(self) -> None:
        self._waiting.clear()
        for job in list(self._running.values()):
            if task := job.task:
                task.cancel()
                with suppress(asyncio.CancelledError):
                    await task
        for child in self._children:
            await child.stop()
        shutil.rmtree(self._folder, ignore_errors=True)
