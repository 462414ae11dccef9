"""Slow work says so before it begins, so that a server can move it to a process that has room for it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from enum import IntEnum


class Cost(IntEnum):
    QUICK = 0
    SLOW = 1
    # Slow, and takes hundreds of megabytes.
    LARGE = 2


_allowed = ContextVar("allowed_cost", default=Cost.LARGE)


class SlowWorkError(Exception):
    """Raised only inside `refusing_slow_work`."""

    def __init__(self, product: str | None, cost: Cost) -> None:
        super().__init__(product, cost)
        self.product = product
        self.cost = cost


def announce_slow_work(product: str | None = None, cost: Cost = Cost.SLOW) -> None:
    """Call it before changing anything. `product` names a result that is kept for other callers."""
    if cost > _allowed.get():
        raise SlowWorkError(product, cost)


@contextmanager
def refusing_slow_work(allowed: Cost = Cost.QUICK) -> Iterator[None]:
    token = _allowed.set(allowed)
    try:
        yield
    finally:
        _allowed.reset(token)
