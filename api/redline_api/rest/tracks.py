"""Circuits and their leaderboards."""

from typing import Annotated

from fastapi import APIRouter, Query

from redline.results import Placing, TrackInfo
from redline.spec.options import ImportOptions, Ranking
from redline_api.heavy.routing import HeavyRoute, heavy
from redline_api.rest.common import FILE_BODY, CsvResponse, Lab, Upload

router = APIRouter(prefix="/tracks", tags=["tracks"], route_class=HeavyRoute)


@router.get("")
def list_tracks(lab: Lab) -> list[TrackInfo]:
    return lab.tracks()


@router.post("", status_code=201, openapi_extra=FILE_BODY)
@heavy("slow", shared="user")
def import_track(lab: Lab, data: Upload, options: Annotated[ImportOptions, Query()]) -> TrackInfo:
    """The body is the track's file, or a ZIP archive of a ROS map's YAML and picture."""
    return lab.import_track(data, options)


@router.get("/{name}")
def show_track(lab: Lab, name: str) -> TrackInfo:
    return lab.track(name)


@router.delete("/{name}", status_code=204)
def delete_track(lab: Lab, name: str) -> None:
    lab.delete_track(name)


@router.get("/{name}/csv", response_class=CsvResponse)
@heavy("quick")
def track_csv(lab: Lab, name: str) -> str:
    return lab.track_csv(name)


@router.get("/{name}/leaderboard")
def leaderboard(lab: Lab, name: str, ranking: Annotated[Ranking, Query()]) -> list[Placing]:
    return lab.leaderboard(name, ranking)
