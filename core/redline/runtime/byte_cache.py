"""A cache that is bounded by what its values weigh."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")


class ByteCache(Generic[Key, Value]):
    """Drops the least recently used. The newest stays whatever its size, since it is in use."""

    def __init__(self, limit_bytes: int, size_of: Callable[[Value], int]) -> None:
        self._limit_bytes = limit_bytes
        self._size_of = size_of
        self._values: OrderedDict[Key, Value] = OrderedDict()
        self._lock = threading.Lock()

    def held(self) -> list[Key]:
        with self._lock:
            return list(self._values)

    def get(self, key: Key) -> Value | None:
        with self._lock:
            if key in self._values:
                self._values.move_to_end(key)
            return self._values.get(key)

    def get_or_make(self, key: Key, make: Callable[[], Value]) -> Value:
        value = self.get(key)
        if value is not None:
            return value
        made = make()
        with self._lock:
            value = self._values.setdefault(key, made)
            total = sum(map(self._size_of, self._values.values()))
            while total > self._limit_bytes and len(self._values) > 1:
                total -= self._size_of(self._values.popitem(last=False)[1])
        return value

    def discard(self, key: Key) -> None:
        with self._lock:
            self._values.pop(key, None)
