"""What the stack's long-running processes share: their logs and their sign of life."""

import logging
import os
from pathlib import Path

from pythonjsonlogger.json import JsonFormatter


def log_as_json() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter(["levelname", "name", "message"], timestamp=True))
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    logging.getLogger("httpx").setLevel(logging.WARNING)


def show_life() -> None:
    """The container's health check looks at this file's age."""
    if path := os.environ.get("REDLINE_ALIVE_FILE"):
        Path(path).touch()
