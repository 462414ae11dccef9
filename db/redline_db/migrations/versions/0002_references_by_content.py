"""Runs keep their parents, opponents and rewards by content.

An earlier run's reward is not in the store, so it stays with its file and that file's hash.
"""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic import op

from redline.formats.arrays import pack, unpack

revision = "0002"
down_revision = "0001"

_RUNS = sa.table("runs", sa.column("id"), sa.column("state"), sa.column("spec", sa.JSON))
_RESULTS = sa.table("results", sa.column("run_id"), sa.column("policy", sa.LargeBinary))
_PLAYERS = {"random", "highest", "dqn", "ppo", "self"}


def _policy(run_id: str) -> bytes | None:
    query = sa.select(_RUNS.c.spec, _RESULTS.c.policy).where(
        _RESULTS.c.run_id == _RUNS.c.id, _RUNS.c.id.in_([run_id, f"{run_id}-0"])
    )
    row = op.get_bind().execute(query).first()
    return pack(unpack(row.policy) | {"spec": json.dumps(row.spec)}) if row else None


def _references(state: str, spec: dict[str, Any]) -> Iterator[tuple[str, bytes | None]]:
    if spec["parent"] and state != "succeeded":
        yield "parent", _policy(spec["parent"])
    tables = [*spec.get("opponents", []), *spec["evaluate"].get("opponents", [])]
    for name in {name for table in tables for name in ([table] if isinstance(table, str) else table)}:
        if name not in _PLAYERS:
            yield name, _policy(name)


def upgrade() -> None:
    contents = op.create_table(
        "contents",
        sa.Column("sha256", sa.String(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("sha256", name="pk_contents"),
    )
    references = op.create_table(
        "run_references",
        sa.Column("run_id", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("sha256", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name="fk_run_references_run_id", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["sha256"], ["contents.sha256"], name="fk_run_references_sha256"),
        sa.PrimaryKeyConstraint("run_id", "name", name="pk_run_references"),
    )
    op.create_index("ix_run_references_sha256", "run_references", ["sha256"])

    connection = op.get_bind()
    stored = set()
    for run in connection.execute(sa.select(_RUNS)):
        for name, data in _references(run.state, run.spec):
            if data is None:
                continue
            sha256 = hashlib.sha256(data).hexdigest()
            if sha256 not in stored:
                connection.execute(contents.insert().values(sha256=sha256, data=data))
                stored.add(sha256)
            connection.execute(references.insert().values(run_id=run.id, name=name, sha256=sha256))
