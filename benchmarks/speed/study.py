"""The study and the quick start through the command, from an empty cache of compiled code."""

import tempfile
from pathlib import Path

from benchmarks.speed.rows import Row, Timing
from benchmarks.timing import whole_command
from harness.command import ROOT, Command

PUBLISHED_HOURS = 108


def _twice(redline, *arguments):
    (cold, _), (warm, megabytes) = (whole_command(redline, *arguments) for _ in range(2))
    return Timing(cold, warm, megabytes)


def measure():
    with tempfile.TemporaryDirectory() as folder:
        redline = Command(Path(folder), NUMBA_CACHE_DIR=folder)
        yield Row("`--help`", "command", _twice(redline, "--help"))
        quick = _twice(redline, "run", ROOT / "examples/quickstart.yaml")
        yield Row("The quick start, with nothing compiled", "command", quick)
        study = _twice(redline, "run", ROOT / "examples/study.yaml")
        published = f"{PUBLISHED_HOURS} h, as published"
        yield Row("The study", "command", study, peer=published, ratio=3600 * PUBLISHED_HOURS / study.warm)
