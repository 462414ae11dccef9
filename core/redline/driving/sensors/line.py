"""`perception: {kind: line}`: where the line crosses some rows of the camera's image."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from redline.driving.sensors.base import SENSORS, Measurement, Rendering, Rig, Sensor, SensorParams, Speeds
from redline.driving.sensors.camera import DEFAULT_CAMERA, Camera, CameraParams
from redline.driving.sensors.sight import find_line
from redline.driving.state import EnvState
from redline.formats.arrays import Array
from redline.spec.base import Count, refuse
from redline.spec.laps import POINT_ROWS, Row
from redline.spec.limits import MAX_ROWS

_RACING_ROWS = (3, 4, 6, 10, 20, 60)


class LineParams(SensorParams):
    camera: CameraParams
    # How far ahead of the camera each watched row looks.
    distances: Annotated[Array, ("f8", MAX_ROWS)]

    def read(self, cells: Array, state: EnvState, readings: Array, frame: Array) -> None:
        find_line(self.camera, cells, state, self.distances, readings)


class CameraSensor(Sensor):
    """One whose readings are the line points of its watched rows."""

    uses_camera: ClassVar[bool] = True

    def figures(self, rig: Rig) -> dict[str, Any]:
        rows = np.array(self.watched_rows(rig.reward_row))
        return {"camera": rig.camera.params(), "distances": rig.camera.row_distance(rows)}

    def measure(self, rig: Rig, measured: Measurement, readings: Array, frame: Array) -> None:
        if measured.points is not None:
            readings[:] = measured.points
        if measured.picture is not None:
            # OpenCV is slow to import, and checking a spec does not need it.
            from redline.driving.sensors.vision import line_points

            readings[:] = line_points(measured.picture, self.watched_rows(rig.reward_row), rig.camera)


def _standard_rows(points: Any) -> tuple[int, ...] | None:
    return next((rows for count, rows in POINT_ROWS.items() if points in (count, str(count))), None)


@SENSORS.register("line")
class LineSensor(CameraSensor):
    """Give `points` or `rows`."""

    kind: Literal["line"] = "line"
    points: Count = Field(default=1, ge=1, le=MAX_ROWS)
    rows: tuple[Row, ...] = Field(default=POINT_ROWS[1], min_length=1, max_length=MAX_ROWS)
    sector_rule: Literal["round", "truncate", "floor"] = Field(
        default="round", description="The others are for imported tables."
    )
    speeds: Speeds = False
    params_type: ClassVar[type[SensorParams]] = LineParams

    @classmethod
    def defaults(cls, given: Mapping[str, Any], camera: Camera, *, racing: bool) -> dict[str, Any]:
        keys = super().defaults(given, camera, racing=racing)
        rows = _RACING_ROWS if racing and "points" not in given else _standard_rows(given.get("points", 1))
        if "rows" in given or rows is None:
            return keys
        if camera != DEFAULT_CAMERA:
            rows = tuple(dict.fromkeys(map(camera.row_like, rows)))
        return keys | {"rows": rows}

    @classmethod
    def with_defaults(cls, given: dict[str, Any]) -> dict[str, Any]:
        if isinstance(rows := given.get("rows"), list | tuple):
            return {"points": min(max(len(rows), 1), MAX_ROWS)} | given
        return given

    @model_validator(mode="after")
    def _rows_match(self) -> Self:
        if self.points != len(self.rows):
            raise refuse("points", "should be 1, 2 or 3, or the number of `rows` that you list")
        if len(set(self.rows)) != len(self.rows):
            raise refuse("rows", "lists a row twice")
        return self

    @property
    def n_readings(self) -> int:
        return len(self.rows)

    def watched_rows(self, reward_row: int) -> tuple[int, ...]:
        return self.rows

    def rendering(self, rig: Rig) -> Rendering:
        return Rendering(rows=self.rows)

    @property
    def state_columns(self) -> list[str]:
        return [f"sector_row_{row}" for row in self.rows]
