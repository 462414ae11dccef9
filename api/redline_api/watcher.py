"""One watcher of the store, for all progress streams."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import AsyncGenerator
from contextlib import suppress
from dataclasses import dataclass, field

from sqlalchemy import Connection, func, select

from redline.errors import NotFoundError, UnavailableError
from redline.results import UNFINISHED, Progress, State
from redline_db import tokens
from redline_db.database import Database
from redline_db.models import RunRow, TokenRow
from redline_lab.store_lab import StoreLab

log = logging.getLogger(__name__)
_POLL_SECONDS = 0.2
# Proxies close a connection that stays silent.
_REPEAT_SECONDS = 10.0
# Of experiments whose own runs are as they were, while the queue around them has moved.
_REREADS_PER_PASS = 5
_UNFINISHED_RUNS = (
    select(RunRow.experiment_id, RunRow.state, func.count(), func.sum(RunRow.progress))
    .where(RunRow.state.in_(UNFINISHED))
    .group_by(RunRow.experiment_id, RunRow.state)
)
Marks = set[tuple[str, int, float]]


@dataclass(eq=False)
class _Stream:
    experiment_id: str
    secret: str
    # None ends the stream.
    latest: Progress | None
    due: asyncio.Event = field(default_factory=asyncio.Event)
    sent_at: float = field(default_factory=time.monotonic)


class _Survey:
    """A pass is two queries, and more only for what has changed since the last."""

    def __init__(self, database: Database) -> None:
        self._lab = StoreLab(database)
        self._token_ids: set[str] = set()
        self._valid: set[str] = set()
        self._marks: dict[str, Marks] = {}
        self._queue: set[tuple[str, State, int]] = set()
        self._queue_moved_at = 0.0
        self._read_at: dict[str, float] = {}

    def _check_tokens(self, connection: Connection, secrets: set[str]) -> None:
        ids = set(connection.scalars(select(TokenRow.id)).all())
        known = self._valid & secrets if self._token_ids <= ids else set()
        self._valid = known | {secret for secret in secrets - known if tokens.holder(connection, secret)}
        self._token_ids = ids

    def take(
        self, watched: set[str], new: set[str], secrets: set[str]
    ) -> tuple[dict[str, Progress | None], set[str]]:
        """The progress that was read again, with None for a deleted experiment, and the valid secrets."""
        with self._lab.database.reading() as connection:
            self._check_tokens(connection, secrets)
            rows = connection.execute(_UNFINISHED_RUNS).all()
        marks: dict[str, Marks] = defaultdict(set)
        for experiment_id, state, count, done in rows:
            marks[experiment_id].add((state, count, done))
        now = time.monotonic()
        queue = {(experiment_id, state, count) for experiment_id, state, count, _ in rows}
        if queue != self._queue:
            self._queue_moved_at = now
        changed = new | {each for each in watched if not marks[each] or marks[each] != self._marks.get(each)}
        oldest = sorted(watched - changed, key=self._read_at.__getitem__)[:_REREADS_PER_PASS]
        changed.update(oldest[:1], (each for each in oldest if self._read_at[each] < self._queue_moved_at))
        self._queue = queue
        self._marks = {each: marks[each] for each in watched}
        self._read_at = {each: now if each in changed else self._read_at[each] for each in watched}
        return {each: self._progress(each) for each in changed}, self._valid

    def _progress(self, experiment_id: str) -> Progress | None:
        with suppress(NotFoundError):
            return self._lab.progress(experiment_id)
        return None


class Watcher:
    """Runs while there is a stream. A client whose stream is ended reconnects, and gets the error then."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._streams: set[_Stream] = set()
        self._new: set[str] = set()
        self._joined_at = 0.0
        self._task: asyncio.Task[None] | None = None

    async def follow(
        self, experiment_id: str, secret: str, first: Progress
    ) -> AsyncGenerator[Progress, None]:
        yield first
        if first.state not in UNFINISHED:
            return
        stream = _Stream(experiment_id, secret, first)
        self._streams.add(stream)
        self._new.add(experiment_id)
        self._joined_at = time.monotonic()
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._watch())
        try:
            while await stream.due.wait() and (progress := stream.latest):
                stream.due.clear()
                yield progress
                if progress.state not in UNFINISHED:
                    return
        finally:
            self._streams.discard(stream)

    async def _watch(self) -> None:
        survey = _Survey(self._database)
        while self._streams:
            # Often at first, since many experiments end within a second.
            await asyncio.sleep(min(0.02 + (time.monotonic() - self._joined_at) / 10, _POLL_SECONDS))
            streams = list(self._streams)
            watched = {stream.experiment_id for stream in streams}
            new = self._new & watched
            self._new = set()
            try:
                read, valid = await asyncio.to_thread(
                    survey.take, watched, new, {each.secret for each in streams}
                )
            except Exception as error:
                if not isinstance(error, UnavailableError):
                    log.exception("the watcher failed")
                survey = _Survey(self._database)
                read = {}
                valid = set()
            self._publish(streams, read, valid)

    def _publish(self, streams: list[_Stream], read: dict[str, Progress | None], valid: set[str]) -> None:
        now = time.monotonic()
        for stream in streams:
            latest = read.get(stream.experiment_id, stream.latest) if stream.secret in valid else None
            changed = latest is not stream.latest and latest != stream.latest
            if changed or now - stream.sent_at > _REPEAT_SECONDS:
                stream.latest = latest
                stream.sent_at = now
                stream.due.set()
            if latest is None or latest.state not in UNFINISHED:
                self._streams.discard(stream)
