"""Copies a host's files to where the stack's user can read them, whatever their owner and mode.

`python -m redline_services.mirror SOURCE TARGET PATTERN [--follow]`
"""

import argparse
import shutil
import time
from contextlib import suppress
from pathlib import Path

from redline.runtime.service import show_life

_POLL_SECONDS = 0.1


class Mirror:
    """Keeps `target` equal to the files of `source` that match `pattern`."""

    def __init__(self, source: Path, target: Path, pattern: str) -> None:
        self._source = source
        self._target = target
        self._pattern = pattern
        self._copied: dict[str, tuple[int, int, int]] = {}

    def update(self) -> None:
        # Unlike glob, iterdir reports a folder that it may not read.
        names = {file.name for file in self._source.iterdir() if file.match(self._pattern) and file.is_file()}
        for name in names:
            # An editor may be replacing it just now.
            with suppress(FileNotFoundError):
                self._copy(name)
        for file in self._target.iterdir():
            if file.name not in names:
                file.unlink()
                self._copied.pop(file.name, None)

    def _copy(self, name: str) -> None:
        status = (self._source / name).stat()
        version = (status.st_ino, status.st_size, status.st_ctime_ns)
        if self._copied.get(name) != version:
            draft = self._target / ".draft"
            shutil.copyfile(self._source / name, draft)
            draft.replace(self._target / name)
            self._copied[name] = version


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("source", type=Path)
    parser.add_argument("target", type=Path)
    parser.add_argument("pattern")
    parser.add_argument("--follow", action="store_true")
    arguments = parser.parse_args()
    mirror = Mirror(arguments.source, arguments.target, arguments.pattern)
    mirror.update()
    while arguments.follow:
        show_life()
        time.sleep(_POLL_SECONDS)
        mirror.update()


if __name__ == "__main__":
    main()
