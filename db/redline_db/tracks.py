"""Stored tracks, and the names that lead to them."""

from collections.abc import Iterable

from sqlalchemy import Connection, select

from redline.errors import ConflictError, NotFoundError
from redline.results import TrackInfo
from redline.spec.base import suggestion
from redline.tracks import CIRCUITS
from redline.tracks.builtin import builtin_track
from redline.tracks.track import Track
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
        built_in=name in CIRCUITS,
        repairs=list(repairs),
    )


def _keep_geometry(connection: Connection, track: Track) -> None:
    if not connection.scalar(select(TrackRow.sha256).where(TrackRow.sha256 == track.sha256)):
        row = insert_or(connection, TrackRow).values(sha256=track.sha256, data=track.to_bytes())
        connection.execute(row.on_conflict_do_nothing())


def add(connection: Connection, info: TrackInfo, track: Track, *, replace: bool) -> None:
    if info.built_in:
        raise ConflictError(f"'{info.name}' is a built-in track; choose another name")
    _keep_geometry(connection, track)
    values = {"sha256": track.sha256, "info": info.model_dump()}
    row = insert_or(connection, TrackNameRow).values(name=info.name, **values)
    same = None if replace else TrackNameRow.sha256 == track.sha256
    named = row.on_conflict_do_update(index_elements=["name"], set_=values, where=same).returning(
        TrackNameRow.name
    )
    if connection.scalar(named) is None:
        raise ConflictError(
            f"a different track is already named '{info.name}'; choose another name, or replace it"
        )


def listing(connection: Connection) -> list[TrackInfo]:
    imported = connection.scalars(select(TrackNameRow.info).order_by(TrackNameRow.name))
    return [describe(name, builtin_track(name)) for name in CIRCUITS] + [
        TrackInfo(**info) for info in imported
    ]


def info(connection: Connection, name: str) -> TrackInfo:
    if name in CIRCUITS:
        return describe(name, builtin_track(name))
    stored = connection.scalar(select(TrackNameRow.info).where(TrackNameRow.name == name))
    if stored is None:
        names = [*CIRCUITS, *connection.scalars(select(TrackNameRow.name))]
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
    return builtin_track(name) if name in CIRCUITS else by_hash(connection, info(connection, name).sha256)


def pin(connection: Connection, name: str) -> str:
    """The hash of the track that a name means now, with its geometry stored for good."""
    if name in CIRCUITS:
        _keep_geometry(connection, builtin_track(name))
    return info(connection, name).sha256
