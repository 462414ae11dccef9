"""Importing and looking at circuits."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response, UploadFile

from redline.driving.tracks import CIRCUITS
from redline.errors import UserError
from redline.spec.options import ImportOptions
from redline_api.heavy.routing import HeavyRoute, heavy
from redline_api.pages.rendering import page, redirect
from redline_api.rest.common import Lab

router = APIRouter(prefix="/tracks", route_class=HeavyRoute)
Typed = Annotated[str, Form()]


@router.get("")
def tracks(request: Request, lab: Lab, show: str = CIRCUITS[0]) -> Response:
    return page(request, "tracks", tracks=lab.tracks(), shown=lab.track(show), typed={}, error=None)


@router.post("")
@heavy("slow", shared="user")
def import_track(
    request: Request, lab: Lab, file: UploadFile, name: Typed = "", scale: Typed = "1", replace: Typed = ""
) -> Response:
    try:
        options = ImportOptions.checked(name=name, scale=scale, replace=bool(replace))
        track = lab.import_track(file.file.read(), options)
        return redirect(f"/tracks?show={track.name}")
    except UserError as error:
        return page(
            request,
            "tracks",
            tracks=lab.tracks(),
            shown=None,
            typed={"name": name, "scale": scale},
            error=str(error),
        )
