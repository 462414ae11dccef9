"""Finding the line in a camera frame with OpenCV."""

from collections.abc import Sequence

import cv2
import numpy as np

from redline.driving.sensors.camera import DEFAULT_CAMERA, Camera
from redline.driving.sensors.sectors import NOT_SEEN
from redline.formats.arrays import Array

# Red lies on both sides of hue 0, on OpenCV's circle of 180.
_HUE_WITHIN = 10
_MIN_SATURATION = 100
_MIN_VALUE = 50


def red_mask(rgb: Array) -> Array:
    hsv = cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV)
    above = cv2.inRange(hsv, (0, _MIN_SATURATION, _MIN_VALUE), (_HUE_WITHIN, 255, 255))
    below = cv2.inRange(hsv, (180 - _HUE_WITHIN, _MIN_SATURATION, _MIN_VALUE), (180, 255, 255))
    return cv2.bitwise_or(above, below)


def points_in_rows(rows_of_pixels: Array) -> Array:
    """For each row of RGB pixels, the column midway between its first and last red one."""
    mask = red_mask(rows_of_pixels) > 0
    first = mask.argmax(axis=1)
    last = mask.shape[1] - 1 - mask[:, ::-1].argmax(axis=1)
    return np.where(mask.any(axis=1), (first + last) / 2, NOT_SEEN)


def full_size(picture: Array, camera: Camera = DEFAULT_CAMERA) -> Array:
    if picture.shape[:2] == (camera.height, camera.width):
        return picture
    return cv2.resize(picture, (camera.width, camera.height), interpolation=cv2.INTER_LINEAR)


def shrunk(picture: Array, width: int, height: int) -> Array:
    """Sampled and not averaged, as the renderer draws a small frame."""
    return cv2.resize(picture, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)


def line_points(picture: Array, rows: Sequence[int], camera: Camera = DEFAULT_CAMERA) -> Array:
    """The line's column in each row of an RGB picture, both counted as in the camera's own frames."""
    return points_in_rows(full_size(picture, camera)[camera.horizon_px + np.asarray(rows)])
