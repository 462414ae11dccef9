"""The tables. A change here needs a migration."""

from typing import Any, ClassVar

from sqlalchemy import JSON, BigInteger, Double, ForeignKey, Index, MetaData, String, UniqueConstraint
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from redline.results import State

Document = dict[str, Any]


class Base(DeclarativeBase):
    """Names every constraint, so that migrations can refer to them."""

    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map: ClassVar = {
        Document: JSON,
        list[str]: JSON,
        list[Document]: JSON,
        float: Double,
        State: String,
    }


def _part_of_run() -> Mapped[str]:
    return mapped_column(ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True)


class UserRow(Base):
    """Someone who has submitted, and when a worker last took one of their runs."""

    __tablename__ = "users"

    name: Mapped[str] = mapped_column(primary_key=True)
    # When a worker last took one of their runs.
    served_at: Mapped[float] = mapped_column(default=0.0)


class TokenRow(Base):
    """A token's holder, by the hash of its secret."""

    __tablename__ = "tokens"

    sha256: Mapped[str] = mapped_column(primary_key=True)
    id: Mapped[str] = mapped_column(unique=True)
    user: Mapped[str]
    admin: Mapped[bool]
    created_at: Mapped[float]


class PresenceRow(Base):
    """When a worker or another service was last heard from."""

    __tablename__ = "presence"

    kind: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    seen_at: Mapped[float]


class ExperimentRow(Base):
    """One submission. Its state follows from those of its runs."""

    __tablename__ = "experiments"
    __table_args__ = (UniqueConstraint("owner", "idempotency_key"),)

    number: Mapped[int] = mapped_column(primary_key=True)
    id: Mapped[str] = mapped_column(unique=True)
    name: Mapped[str]
    owner: Mapped[str] = mapped_column(ForeignKey("users.name"))
    idempotency_key: Mapped[str | None]
    body_sha256: Mapped[str]
    swept: Mapped[list[str]]
    created_at: Mapped[float]


class RunRow(Base):
    """A run's spec, state and lease. The queued rows are the queue."""

    __tablename__ = "runs"
    __table_args__ = (Index(None, "experiment_id", "state"), Index(None, "state", "owner", "number"))

    number: Mapped[int] = mapped_column(primary_key=True)
    id: Mapped[str] = mapped_column(unique=True)
    experiment_id: Mapped[str] = mapped_column(ForeignKey("experiments.id", ondelete="CASCADE"))
    owner: Mapped[str]
    parent: Mapped[str | None] = mapped_column(index=True)
    spec: Mapped[Document]
    # The content hash of each track that the spec names, fixed at submission. A name that means
    # another track in the run's laps than in its training is there twice: see `tracks.lap_key`.
    tracks: Mapped[Document]
    state: Mapped[State]
    # The fence: a worker's writes count only while this matches its claim.
    attempt: Mapped[int] = mapped_column(default=0)
    lease_expires_at: Mapped[float | None]
    # Leases that have run out since its last checkpoint.
    lapses: Mapped[int] = mapped_column(default=0)
    # For a run that waits on Gazebo: when to try next, and since when none has answered.
    due_at: Mapped[float | None]
    stranded_at: Mapped[float | None]
    steps: Mapped[int] = mapped_column(BigInteger, default=0)
    train_seconds: Mapped[float] = mapped_column(default=0.0)
    progress: Mapped[float] = mapped_column(default=0.0)
    error: Mapped[str | None]


class CheckpointRow(Base):
    """The latest state of an unfinished run."""

    __tablename__ = "checkpoints"

    run_id: Mapped[str] = _part_of_run()
    steps: Mapped[int] = mapped_column(BigInteger)
    train_seconds: Mapped[float]
    # Its `.npz` file is the listed pieces and then `data`. No list and no data: the first is being written.
    data: Mapped[bytes]
    pieces: Mapped[list[tuple[int, str]] | None] = mapped_column(JSON)


class CheckpointPieceRow(Base):
    """A few megabytes of a checkpoint. It never changes, and counts only while the checkpoint lists it."""

    __tablename__ = "checkpoint_pieces"

    run_id: Mapped[str] = mapped_column(
        ForeignKey("checkpoints.run_id", ondelete="CASCADE"), primary_key=True
    )
    attempt: Mapped[int] = mapped_column(primary_key=True)
    sha256: Mapped[str] = mapped_column(primary_key=True)
    # Compressed, if it is shorter than a piece.
    data: Mapped[bytes]


class ResultRow(Base):
    """Its key allows one result per run."""

    __tablename__ = "results"

    run_id: Mapped[str] = _part_of_run()
    policy_sha256: Mapped[str]
    code_version: Mapped[str]
    training: Mapped[Document]
    matches: Mapped[list[Document]]
    policy: Mapped[bytes]
    history: Mapped[bytes]


class EstimatorRow(Base):
    """What explanations are made from. It can always be fitted again."""

    __tablename__ = "estimators"

    run_id: Mapped[str] = _part_of_run()
    data: Mapped[bytes]
    report: Mapped[Document]


class LapRow(Base):
    """One timed lap of a run."""

    __tablename__ = "laps"
    __table_args__ = (Index(None, "board", "seconds"),)

    run_id: Mapped[str] = _part_of_run()
    position: Mapped[int] = mapped_column(primary_key=True)
    record: Mapped[Document]
    # The leaderboard that it counts on, if any.
    board: Mapped[str | None]
    seconds: Mapped[float | None]
    # Kept with the first lap of a drive in Gazebo. A fast one is quicker to drive again than to load.
    trace: Mapped[bytes | None]


class ContentRow(Base):
    """A policy or a reward's source, by its hash. It is kept for as long as any run refers to it."""

    __tablename__ = "contents"

    sha256: Mapped[str] = mapped_column(primary_key=True)
    data: Mapped[bytes]


class ReferenceRow(Base):
    """What a run's `parent`, its `reward` or an opponent's id meant at submission."""

    __tablename__ = "run_references"

    run_id: Mapped[str] = _part_of_run()
    name: Mapped[str] = mapped_column(primary_key=True)
    sha256: Mapped[str] = mapped_column(ForeignKey("contents.sha256"), index=True)


class TrackRow(Base):
    """Geometry by content hash. It never changes, so old runs keep the tracks that they drove."""

    __tablename__ = "tracks"

    sha256: Mapped[str] = mapped_column(primary_key=True)
    data: Mapped[bytes]


class TrackNameRow(Base):
    """The name of an imported track, and the geometry that it now stands for."""

    __tablename__ = "track_names"

    name: Mapped[str] = mapped_column(primary_key=True)
    sha256: Mapped[str] = mapped_column(ForeignKey("tracks.sha256"))
    info: Mapped[Document]
