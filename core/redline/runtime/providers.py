"""What the core needs from the packages above it, which offer it as entry points."""

from importlib.metadata import entry_points
from typing import Any


def provider(name: str) -> Any:
    return entry_points(group="redline.providers")[name].load()
