import numpy as np
import pytest

from redline.runtime import array_cache
from redline.runtime.array_cache import ArrayCache
from redline.runtime.byte_cache import ByteCache
from redline.runtime.slow_work import SlowWorkError, refusing_slow_work


def test_the_least_recently_used_goes_once_the_bytes_are_spent():
    cache = ByteCache(10, len)
    for key in "abac":
        cache.get_or_make(key, lambda: b"1234")
    assert cache.held() == ["a", "c"]
    cache.get_or_make("large", lambda: bytes(11))
    assert cache.held() == ["large"]


def test_a_folder_is_shared_and_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(array_cache, "_FOLDER_BYTES", 2_000_000)
    writer = ArrayCache()
    reader = ArrayCache()
    writer.folder = reader.folder = tmp_path
    rows = np.arange(100_000.0)
    for name in "abc":
        writer.get_or_make(name, lambda: np.split(rows, [1, 500]))
    assert len(reader.held()) == 2
    with refusing_slow_work():
        assert (reader.get_or_make("c", list) == rows).all()
        with pytest.raises(SlowWorkError):
            reader.get_or_make("d", list)
