"""Bringing a store's tables up to this version of Redline."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

from redline.errors import UserError

_MIGRATIONS = Path(__file__).parent / "migrations"
# Files are named after their revisions, so the usual case is settled without importing Alembic.
_REVISIONS = sorted(path.name.partition("_")[0] for path in _MIGRATIONS.glob("versions/[0-9]*.py"))


def is_current(connection: Connection) -> bool:
    if not inspect(connection).has_table("alembic_version"):
        return False
    revision = connection.scalar(text("SELECT version_num FROM alembic_version"))
    if revision not in _REVISIONS:
        raise UserError(
            f"the store was written by a newer Redline (format {revision}); upgrade Redline to open it"
        )
    return bool(revision == _REVISIONS[-1])


def upgrade(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")
