"""Stored tracks, and the names that lead to them."""

from collections.abc import Iterable

from sqlalchemy import Connection, delete, func, select

from redline.errors import ConflictError, NotFoundError, QuotaError
from redline.limits import MAX_TRACKS_PER_USER
from redline.names import fold_name
from redline.results import TrackInfo, User
from redline.spec.base import suggestion
from redline.tracks import CIRCUITS, MAZE, is_built_in
from redline.tracks.builtin import builtin_track
from redline.tracks.track import Track
from redline_db import users
from redline_db.database import insert_or
from redline_db.models import TrackNameRow, TrackRow

_KEPT_IN_MEMORY = 32
_by_hash: dict[str, Track] = {}


def describe(name: str, track: Track, repairs: Iterable[str] = ()) -> TrackInfo:
    return TrackInfo(
        name=name,
        sha256=track.sha256,
        length_m=round(track.length_m, 2),
        narrowest_m=round((track.left_m + track.right_m).min(), 2),
        tightest_radius_m=round(track.tightest_radius_m, 2),
        stripe_m=track.stripe_m,
        built_in=is_built_in(name),
        repairs=list(repairs),
    )


def _keep_geometry(connection: Connection, track: Track) -> None:
    if not connection.scalar(select(TrackRow.sha256).where(TrackRow.sha256 == track.sha256)):
        row = insert_or(connection, TrackRow).values(sha256=track.sha256, data=track.to_bytes())
        connection.execute(row.on_conflict_do_nothing())


def add(connection: Connection, new: TrackInfo, track: Track, user: User, *, replace: bool) -> TrackInfo:
    if new.built_in:
        raise ConflictError(f"'{new.name}' is a built-in track; choose another name")
    _keep_geometry(connection, track)
    if replace and connection.scalar(select(TrackNameRow.name).filter_by(name=new.name)):
        remove(connection, new.name, user)
    record = new.model_dump() | {"owner": user.name}
    row = insert_or(connection, TrackNameRow).values(name=new.name, sha256=track.sha256, info=record)
    connection.execute(row.on_conflict_do_nothing())
    stored = info(connection, new.name)
    if stored.sha256 != track.sha256:
        raise ConflictError(f"a different track is named '{new.name}'; choose another name, or replace it")
    owned = select(func.count()).where(TrackNameRow.info["owner"].as_string() == user.name)
    if not user.admin and connection.execute(owned).scalar_one() > MAX_TRACKS_PER_USER:
        raise QuotaError(f"a user may keep {MAX_TRACKS_PER_USER} tracks; delete one first")
    return stored


def remove(connection: Connection, name: str, user: User) -> None:
    """Free a name. Runs keep the geometry."""
    owner = info(connection, name).owner
    if owner is None:
        raise ConflictError(f"'{name}' is a built-in track")
    users.require_owner(user, owner, f"track '{name}'")
    connection.execute(delete(TrackNameRow).filter_by(name=fold_name(name)))


def listing(connection: Connection) -> list[TrackInfo]:
    imported = connection.scalars(select(TrackNameRow.info).order_by(TrackNameRow.name))
    return [describe(name, builtin_track(name)) for name in (*CIRCUITS, MAZE)] + [
        TrackInfo(**info) for info in imported
    ]


def info(connection: Connection, name: str) -> TrackInfo:
    name = fold_name(name)
    if is_built_in(name):
        return describe(name, builtin_track(name))
    stored = connection.scalar(select(TrackNameRow.info).where(TrackNameRow.name == name))
    if stored is None:
        names = [*CIRCUITS, MAZE, "generated-1", *connection.scalars(select(TrackNameRow.name))]
        raise NotFoundError(f"unknown track '{name}'; {suggestion(name, names)}")
    return TrackInfo(**stored)


def by_hash(connection: Connection, sha256: str) -> Track:
    track = _by_hash.get(sha256)
    if track is None:
        track = Track.from_bytes(
            connection.execute(select(TrackRow.data).where(TrackRow.sha256 == sha256)).scalar_one()
        )
        if len(_by_hash) >= _KEPT_IN_MEMORY:
            _by_hash.clear()
        _by_hash[sha256] = track
    return track


def by_name(connection: Connection, name: str) -> Track:
    name = fold_name(name)
    return builtin_track(name) if is_built_in(name) else by_hash(connection, info(connection, name).sha256)


def pin(connection: Connection, name: str) -> str:
    """The hash of the track that a name means now, with its geometry stored for good."""
    if is_built_in(name):
        _keep_geometry(connection, builtin_track(name))
    return info(connection, name).sha256
