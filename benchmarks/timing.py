import os
import statistics
import time


def seconds(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def median_seconds(action, repeats=5):
    return statistics.median(seconds(action) for _ in range(repeats))


def whole_command(command, *arguments):
    """A command's output, its seconds and its peak memory in MB."""
    began = time.perf_counter()
    process = command.start(*arguments)
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, process.stderr.read()
    return output, time.perf_counter() - began, usage.ru_maxrss / 1024
