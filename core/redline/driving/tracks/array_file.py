"""Track files as NumPy arrays. DeepRacer's have the centre, inner and outer x and y in each row."""

import numpy as np

from redline.driving.tracks.table_file import Outline
from redline.errors import UserError
from redline.formats.npy import read_npy

_FARTHEST_M = 1e9


def read_array(data: bytes) -> Outline:
    points = read_npy(data)
    if points.ndim != 2 or points.shape[1] not in (2, 4, 6):
        raise UserError(
            f"the array's shape is {points.shape}; it should have a row per point, and 2, 4 or 6 columns"
        )
    if len(wrong := np.flatnonzero(~(np.abs(points) < _FARTHEST_M).all(axis=1))):
        raise UserError(
            f"row {wrong[0] + 1}: should hold finite numbers of metres, not {points[wrong[0]].tolist()}"
        )
    if points.shape[1] == 6:
        centre, inner, outer = (points[:, at] + 1j * points[:, at + 1] for at in (0, 2, 4))
        inner_is_left = ((inner - outer) * (np.roll(centre, -1) - centre).conj()).imag.sum() > 0
        right, left = (outer, inner) if inner_is_left else (inner, outer)
        points = np.column_stack([points[:, :2], np.abs(right - centre), np.abs(left - centre)])
    return Outline(points, list(range(1, len(points) + 1)), "row")
