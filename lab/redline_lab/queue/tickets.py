"""Waking workers through RQ.

A message is a ticket that says only "there is work". The worker asks Postgres which run is next, so the
order stays fair as users come and go, and a lost or repeated message cannot lose or repeat a run.
"""

import logging

from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry
from rq import Queue
from rq.serializers import JSONSerializer

from redline_db import presence
from redline_db.database import Database
from redline_lab.queue import leases
from redline_lab.server_settings import ServerSettings

log = logging.getLogger(__name__)


def open_queue(settings: ServerSettings, timeout: float = 1.0) -> Queue:
    redis = Redis.from_url(
        settings.redis_url,
        password=settings.password("redis"),
        socket_timeout=timeout,
        socket_connect_timeout=timeout,
        retry=Retry(NoBackoff(), 1),
    )
    return Queue("runs", connection=redis, serializer=JSONSerializer)


def top_up(database: Database, queue: Queue) -> None:
    """Keep a ticket waiting for each worker that could start a run. Safe to call at any time."""
    with database.reading() as connection:
        workers = presence.alive(connection).get("worker", [])
        wanted = leases.count_queued(connection, at_most=len(workers) or 1)
    if not wanted:
        return
    try:
        for _ in range(wanted - queue.count):
            queue.enqueue("redline.ticket", job_timeout=-1, result_ttl=0, failure_ttl=3600)
    except RedisError as error:
        log.warning("cannot wake workers: %s", error)
