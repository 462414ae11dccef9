"""Finding the line in a camera frame with OpenCV."""

from collections.abc import Sequence

import cv2
import numpy as np

from redline.driving.sensors import camera
from redline.kernels.jit import Array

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
    return np.where(mask.any(axis=1), (first + last) / 2, camera.NOT_SEEN)


def full_size(frame: Array) -> Array:
    if frame.shape[:2] == (camera.HEIGHT_PX, camera.WIDTH_PX):
        return frame
    return cv2.resize(frame, (camera.WIDTH_PX, camera.HEIGHT_PX), interpolation=cv2.INTER_LINEAR)


def line_points(frame: Array, rows: Sequence[int]) -> Array:
    """The line's column in each row of an RGB frame, both counted as in a 640x480 frame."""
    return points_in_rows(full_size(frame)[camera.HORIZON_PX + np.asarray(rows)])
