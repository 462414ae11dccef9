"""Finding a reward's Python file. Nothing here runs it."""

import hashlib
import os
import re
from pathlib import Path
from typing import NamedTuple

from redline.errors import FieldError
from redline.formats.files import read_limited
from redline.spec.limits import MAX_EXPERIMENT_BYTES

KEY = "reward.python"


class RewardFile(NamedTuple):
    # As a spec records it: a whole path, or the name of one of an operator's files.
    path: str
    source: bytes

    @property
    def name(self) -> str:
        return Path(self.path).with_suffix(".py").name

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.source).hexdigest()

    def require(self, sha256: str | None) -> None:
        if sha256 not in (None, self.sha256):
            raise FieldError(f"{KEY}_sha256", f"is not that of {self.name}, which may have changed since")


def _operators_file(name: str) -> Path:
    folder = os.environ.get("REDLINE_REWARDS")
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_-]*(\.py)?", name):
        raise FieldError(KEY, "a server takes only the plain name of a file in its rewards folder")
    if not folder:
        raise FieldError(KEY, "this server has no rewards folder; its operator sets REDLINE_REWARDS")
    return Path(folder, name).with_suffix(".py")


def read_reward(name: str, local_folder: Path | None) -> RewardFile:
    """Only with a `local_folder` may the name be any path."""
    path = (local_folder / Path(name).expanduser()).resolve() if local_folder else _operators_file(name)
    try:
        source = read_limited(path, MAX_EXPERIMENT_BYTES)
    except OSError as error:
        raise FieldError(KEY, f"cannot read {path.name}: {error.strerror}") from None
    return RewardFile(str(path) if local_folder else name, source)
