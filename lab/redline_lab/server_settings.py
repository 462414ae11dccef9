"""The `REDLINE_*` environment variables of a server's processes."""

from pathlib import Path

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict
from sqlalchemy import make_url

from redline.spec.limits import DEFAULT_QUOTA
from redline_db.database import Database


class ServerSettings(BaseSettings):
    """Where Postgres and Redis are, and how many unfinished runs a user may have."""

    model_config = SettingsConfigDict(env_prefix="REDLINE_", env_ignore_empty=True)

    database_url: str = "postgresql+psycopg://redline@postgres/redline"
    redis_url: str = "redis://redis"
    # A folder with each password in a file named after its service, to keep them out of the URLs.
    secrets: Path | None = None
    quota: int = Field(default=DEFAULT_QUOTA, ge=1)

    def password(self, service: str) -> str | None:
        return (self.secrets / service).read_text().strip() if self.secrets else None

    def database(self) -> Database:
        return Database(make_url(self.database_url).set(password=self.password("postgres")))
