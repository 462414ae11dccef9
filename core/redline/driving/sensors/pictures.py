"""Reading an uploaded frame, and showing what perception makes of it."""

import base64
import io
from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from redline.driving.sensors.sectors import points_code, sectors_of, states_by_point
from redline.driving.sensors.vision import full_size, line_points, red_mask
from redline.errors import UserError
from redline.formats.arrays import Array
from redline.results import Perceived
from redline.spec.limits import MAX_FRAME_PIXELS

_MASK, _ROW, _POINT = (255, 220, 0), (255, 255, 255), (0, 230, 255)


def read_frame(data: bytes) -> Array:
    try:
        picture = Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "BMP", "PPM", "WEBP"))
        if picture.width * picture.height > MAX_FRAME_PIXELS:
            raise ValueError(f"it has more than {MAX_FRAME_PIXELS:,} pixels")
        return np.asarray(ImageOps.exif_transpose(picture).convert("RGB"))
    except UnidentifiedImageError:
        raise UserError("the frame should be a PNG, JPEG, BMP, PPM or WebP picture") from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise UserError(f"cannot read the frame: {error}") from None


def png_bytes(rgb: Array) -> bytes:
    return cv2.imencode(".png", rgb[..., ::-1])[1].tobytes()


def overlay(frame: Array, rows: Sequence[int], points: Array) -> Array:
    """A full-size frame with its mask in yellow, each watched row, and the point found in it."""
    picture = frame.copy()
    horizon = len(frame) // 2
    picture[horizon:][red_mask(frame[horizon:]) > 0] = _MASK
    for row, point in zip(rows, points, strict=True):
        picture[horizon + row, ::4] = _ROW
        if point >= 0:
            cv2.circle(picture, (int(point), horizon + row), 5, _POINT, -1, cv2.LINE_AA)
    return picture


def perceive(data: bytes, rows: Sequence[int]) -> Perceived:
    frame = full_size(read_frame(data))
    points = line_points(frame, rows)
    return Perceived(
        rows=list(rows),
        points=[point if point >= 0 else None for point in points.tolist()],
        state=sectors_of(points_code(states_by_point(frame.shape[1]), points), len(rows)),
        overlay_png=base64.b64encode(png_bytes(overlay(frame, rows, points))).decode(),
    )
