"""Every feature through every interface that has it, on a usual input and on ten times as much."""

import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks.speed import queueing
from benchmarks.speed.catalogue import PROJECT, catalogue
from benchmarks.speed.interfaces import CommandLine, Library, Pages, Rest
from benchmarks.speed.rows import Row
from harness.browser import chromium_page
from harness.servers import Compose


def time_features(interfaces):
    timings = defaultdict(list)
    for scale in (1, 10):
        for name, ways, around in catalogue(scale):
            for interface in filter(ways.get, interfaces):
                timing = interfaces[interface].time(ways[interface], **around)
                print(f"{name}; {interface}, x{scale}: {timing}", file=sys.stderr)
                timings[name, interface].append(timing)
    return [Row(*key, *both) for key, both in timings.items()]


def measure():
    with Compose(PROJECT) as compose, tempfile.TemporaryDirectory() as name, chromium_page() as page:
        folder = Path(name)
        rest = Rest(folder / "rest", compose)
        embedded = {"library": Library(folder / "library"), "command": CommandLine(folder / "command")}
        yield from time_features(embedded | {"REST": rest, "page": Pages(rest, page)})
        yield from queueing.measure(rest)
