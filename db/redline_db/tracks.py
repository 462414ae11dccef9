"""Stored tracks, and the names that lead to them."""

import re
from collections.abc import Iterable

from sqlalchemy import Connection, delete, func, select

from redline.driving.tracks import CIRCUITS, MAZE, is_built_in
from redline.driving.tracks.builtin import builtin_track
from redline.driving.tracks.track import Track
from redline.errors import ConflictError, NotFoundError, QuotaError
from redline.results import TrackInfo, User
from redline.runtime.byte_cache import ByteCache
from redline.spec.base import suggestion
from redline.spec.limits import MAX_TRACKS_PER_USER
from redline.spec.names import fold_name
from redline_db import users
from redline_db.database import insert_or
from redline_db.models import TrackNameRow, TrackRow

# A track's line and tangents take as much again as its points.
_by_hash = ByteCache[str, Track](64_000_000, lambda track: 2 * track.points.nbytes)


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


def lap_key(name: str) -> str:
    """Where a run's hashes have the track of its laps, if it trained on another of the same name."""
    return f"laps/{name}"


def _is_hash(name: str) -> bool:
    return bool(re.fullmatch(r"[0-9a-f]{64}", name))


def keep_geometry(connection: Connection, track: Track) -> None:
    if not connection.scalar(select(TrackRow.sha256).where(TrackRow.sha256 == track.sha256)):
        row = insert_or(connection, TrackRow).values(sha256=track.sha256, data=track.to_bytes())
        connection.execute(row.on_conflict_do_nothing())


def add(connection: Connection, new: TrackInfo, track: Track, user: User, *, replace: bool) -> TrackInfo:
    if new.built_in:
        raise ConflictError(f"'{new.name}' is a built-in track; choose another name")
    if _is_hash(new.name):
        raise ConflictError("a name of 64 hexadecimal digits stands for a track's hash; choose another")
    keep_geometry(connection, track)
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
    built_in = [describe(name, builtin_track(name)) for name in (*CIRCUITS, MAZE)]
    return built_in + [TrackInfo(**info) for info in imported]


def info(connection: Connection, name: str) -> TrackInfo:
    name = fold_name(name)
    if is_built_in(name) or _is_hash(name):
        return describe(name, by_name(connection, name))
    stored = connection.scalar(select(TrackNameRow.info).where(TrackNameRow.name == name))
    if stored is None:
        names = [*CIRCUITS, MAZE, "generated-1", "small-1", *connection.scalars(select(TrackNameRow.name))]
        raise NotFoundError(f"unknown track '{name}'; {suggestion(name, names)}")
    return TrackInfo(**stored)


def in_memory(sha256: str) -> Track | None:
    return _by_hash.get(sha256)


def by_hash(connection: Connection, sha256: str) -> Track:
    def read() -> Track:
        data = connection.scalar(select(TrackRow.data).where(TrackRow.sha256 == sha256))
        if data is None:
            raise NotFoundError(f"no track has the hash {sha256}")
        return Track.from_bytes(data)

    return _by_hash.get_or_make(sha256, read)


def by_name(connection: Connection, name: str) -> Track:
    """A track's hash is a name too, and one that is never freed."""
    name = fold_name(name)
    if is_built_in(name):
        return builtin_track(name)
    sha256 = name if _is_hash(name) else info(connection, name).sha256
    return by_hash(connection, sha256)
