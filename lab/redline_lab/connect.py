"""Opening the lab that the environment names.

The client and the store are imported only when chosen, since each is slow to load.
"""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import platformdirs
from pydantic_settings import BaseSettings, SettingsConfigDict

if TYPE_CHECKING:
    from redline.driving.tracks.track import Track
    from redline.lab import Lab
    from redline_db.database import Database
    from redline_lab.store_lab import Runner


class Settings(BaseSettings):
    """The `REDLINE_*` environment variables that say where the lab is."""

    model_config = SettingsConfigDict(env_prefix="REDLINE_", env_ignore_empty=True)

    home: Path = platformdirs.user_data_path("redline")
    server: str | None = None
    token: str = ""
    # Set inside the stack's containers.
    database_url: str | None = None


def open_database() -> "Database":
    """The stack's Postgres inside its containers, and elsewhere the embedded store."""
    from redline_db.database import Database
    from redline_lab.server_settings import ServerSettings

    settings = Settings()
    if settings.database_url:
        return ServerSettings().database()
    return Database.embedded(settings.home.expanduser())


def _survey_ros() -> dict[str, list[str]]:
    from redline_ros.graph import survey

    return survey()


def open_lab(local_folder: Path | None = None, runner: "Runner | None" = None) -> "Lab":
    """The server in `REDLINE_SERVER`, or else the store.

    Without a server, a user's own files are looked for in `local_folder`, and `runner` executes the runs.
    """
    settings = Settings()
    if settings.server:
        from redline.client import Client

        return Client(settings.server, settings.token)
    from redline_lab.store_lab import StoreLab

    survey_ros = None if settings.database_url else _survey_ros
    return StoreLab(open_database(), survey_ros=survey_ros, local_folder=local_folder, runner=runner)


def find_track(name: str) -> "Track":
    """A built-in track, which needs no lab, or else one that the lab holds."""
    from redline.driving.tracks import is_built_in
    from redline.driving.tracks.builtin import builtin_track

    if is_built_in(name):
        return builtin_track(name)
    with closing(open_lab()) as lab:
        return lab.geometry(name)
