"""Perception on an uploaded frame."""

from typing import Annotated

from fastapi import APIRouter, Query

from redline.results import Perceived
from redline.spec.options import FrameOptions
from redline_api.heavy.routing import HeavyRoute, heavy
from redline_api.rest.common import FILE_BODY, Lab, Upload

router = APIRouter(tags=["perception"], route_class=HeavyRoute)


@router.post("/perception", openapi_extra=FILE_BODY)
@heavy("quick", timeless=True)
def perceive(lab: Lab, frame: Upload, options: Annotated[FrameOptions, Query()]) -> Perceived:
    """The body is a picture. It is scaled to 640x480."""
    return lab.perceive(frame, options)
