"""The version of the code that made a result."""

import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path
from types import ModuleType


@cache
def code_version(*packages: ModuleType) -> str:
    """The release, and a digest of the packages' source that tells edited copies apart."""
    digest = hashlib.sha256()
    for package in packages:
        for path in sorted(Path(package.__path__[0]).rglob("*.py")):
            digest.update(path.read_bytes())
    return f"{version('redline-lab')}+{digest.hexdigest()[:12]}"
