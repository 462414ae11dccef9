"""Finding a reward's Python file. Nothing here runs it."""

import hashlib
import os
import re
from pathlib import Path

from redline.errors import FieldError
from redline.files import read_limited
from redline.limits import MAX_EXPERIMENT_BYTES
from redline.spec.driving import DrivingSpec

KEY = "reward.python"


def operators_file(name: str) -> Path:
    folder = os.environ.get("REDLINE_REWARDS")
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_-]*(\.py)?", name):
        raise FieldError(KEY, "a server takes only the plain name of a file in its rewards folder")
    if not folder:
        raise FieldError(KEY, "this server has no rewards folder; its operator sets REDLINE_REWARDS")
    return Path(folder, name).with_suffix(".py")


def read_source(path: Path) -> tuple[bytes, str]:
    """The source and its SHA-256."""
    try:
        source = read_limited(path, MAX_EXPERIMENT_BYTES)
    except OSError as error:
        raise FieldError(KEY, f"{path.name}: {error.strerror}") from None
    return source, hashlib.sha256(source).hexdigest()


def pin_reward(spec: DrivingSpec, local_folder: Path | None) -> DrivingSpec:
    """Record which file a run means and what it holds. Only with a `local_folder` may it be any path."""
    name = spec.reward.python
    if name is None or not spec.steps:
        return spec
    if local_folder:
        name = str((local_folder / Path(name).expanduser()).resolve())
    _, sha256 = read_source(Path(name) if local_folder else operators_file(name))
    reward = spec.reward.model_copy(update={"python": name, "python_sha256": sha256})
    return spec.model_copy(update={"reward": reward})
