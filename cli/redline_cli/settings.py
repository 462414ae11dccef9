"""The `REDLINE_*` environment variables that the command reads."""

from pathlib import Path

import platformdirs
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="REDLINE_", env_ignore_empty=True)

    home: Path = platformdirs.user_data_path("redline")
    server: str | None = None
    token: str = ""
    # Set inside the stack's containers.
    database_url: str | None = None
