"""Settings for a process that is Redline's own. Only entry points call this, never library code."""

import gc
import os

from redline.runtime.cache_folder import cache_root


def configure_process() -> None:
    # The collector's passes over the heap would make a large input's time grow faster than its size.
    gc.set_threshold(100_000, 50, 100)
    # JAX would take three quarters of a GPU that others share.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache_root() / "jax"))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.2")
