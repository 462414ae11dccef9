"""A large checkpoint is stored in pieces, so that no row or transaction grows with it."""

import hashlib

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_PIECE_BYTES = 4 * 1024 * 1024
_CHECKPOINTS = sa.table(
    "checkpoints", sa.column("run_id"), sa.column("data", sa.LargeBinary), sa.column("pieces", sa.JSON)
)


def _cut(connection: sa.Connection, pieces: sa.Table, run_id: str) -> None:
    of_run = _CHECKPOINTS.c.run_id == run_id
    # In binary, since Postgres cannot send a row of over 512 MB as text.
    if connection.dialect.name == "postgresql":
        with connection.connection.cursor(binary=True) as cursor:  # type: ignore[attr-defined]
            (file,) = cursor.execute("SELECT data FROM checkpoints WHERE run_id = %s", [run_id]).fetchone()
    else:
        file = connection.execute(sa.select(_CHECKPOINTS.c.data).where(of_run)).scalar_one()
    tail = len(file) - len(file) % _PIECE_BYTES
    keys = []
    for start in range(0, tail, _PIECE_BYTES):
        piece = file[start : start + _PIECE_BYTES]
        sha256 = hashlib.sha256(piece).hexdigest()
        if [0, sha256] not in keys:
            row = {"run_id": run_id, "attempt": 0, "sha256": sha256, "data": piece}
            connection.execute(sa.insert(pieces), row)
        keys.append([0, sha256])
    connection.execute(sa.update(_CHECKPOINTS).where(of_run).values(data=file[tail:], pieces=keys))


def upgrade() -> None:
    op.add_column("checkpoints", sa.Column("pieces", sa.JSON))
    pieces = op.create_table(
        "checkpoint_pieces",
        sa.Column("run_id", sa.String, nullable=False),
        sa.Column("attempt", sa.Integer, nullable=False),
        sa.Column("sha256", sa.String, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("run_id", "attempt", "sha256", name="pk_checkpoint_pieces"),
        sa.ForeignKeyConstraint(
            ["run_id"], ["checkpoints.run_id"], name="fk_checkpoint_pieces_run_id", ondelete="CASCADE"
        ),
    )
    connection = op.get_bind()
    if connection.dialect.name == "postgresql":
        # Pieces that can shrink arrive compressed.
        op.execute("ALTER TABLE checkpoint_pieces ALTER data SET STORAGE EXTERNAL")
    large = sa.select(_CHECKPOINTS.c.run_id).where(sa.func.length(_CHECKPOINTS.c.data) >= _PIECE_BYTES)
    for run_id in connection.scalars(large).all():
        _cut(connection, pieces, run_id)
