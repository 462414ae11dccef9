"""Slow work says so before it begins, so that a server can move it to a process that has the time."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_refused = ContextVar("slow_work_refused", default=False)


class SlowWorkError(Exception):
    """Raised only inside `refusing_slow_work`."""

    def __init__(self, product: str | None) -> None:
        super().__init__(product)
        self.product = product


def announce_slow_work(product: str | None = None) -> None:
    """Call it before changing anything. `product` names a result that is kept for other callers."""
    if _refused.get():
        raise SlowWorkError(product)


@contextmanager
def refusing_slow_work(refused: bool = True) -> Iterator[None]:
    token = _refused.set(refused)
    try:
        yield
    finally:
        _refused.reset(token)
