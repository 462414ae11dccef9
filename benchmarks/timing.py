import re
import statistics
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path


def seconds(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def median_seconds(action, repeats=5):
    return statistics.median(seconds(action) for _ in range(repeats))


def whole_command(command, *arguments):
    """A command's seconds, and its peak memory in MB."""
    began = time.perf_counter()
    process = command.start(*arguments)
    peak = 0
    with ThreadPoolExecutor(1) as pool:
        finished = pool.submit(process.communicate)
        # The kernel's own count for a child starts from its parent's size, so we read the child's as it runs.
        while not wait([finished], 0.02).done:
            with suppress(OSError, TypeError):
                status = Path(f"/proc/{process.pid}/status").read_text()
                peak = int(re.search(r"VmHWM:\s*(\d+)", status)[1])
    _, complaints = finished.result()
    assert process.returncode == 0, complaints
    return time.perf_counter() - began, peak / 1024
