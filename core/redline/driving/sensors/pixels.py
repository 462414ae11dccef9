"""`perception: {kind: pixels}`: the camera's whole view in colour, drawn small."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from redline.driving.sensors.base import SENSORS, Measurement, Rendering, Rig, SensorParams
from redline.driving.sensors.camera import Camera
from redline.driving.sensors.line import CameraSensor, LineParams
from redline.driving.sensors.render import draw
from redline.driving.sensors.sight import find_line
from redline.driving.state import EnvState
from redline.driving.vehicles.base import VehicleParams
from redline.errors import FieldError
from redline.formats.arrays import Array
from redline.kernels.rng import normal
from redline.spec.base import Count

_MAX_WIDTH = 160


class PixelParams(LineParams):
    depths: Annotated[Array, ("f8", _MAX_WIDTH)]

    def read(self, cells: Array, state: EnvState, readings: Array, frame: Array) -> None:
        find_line(self.camera, cells, state, self.distances, readings)
        draw(self.camera, cells, state.car, state.episode.cell, frame, self.depths)

    def observe(
        self, vehicle: VehicleParams, state: EnvState, readings: Array, frame: Array, obs: Array
    ) -> None:
        """Each pixel has its three colours now, and then those of the steps before."""
        depth = obs.shape[2]
        starting = state.episode.steps == 0
        colours, stacked = frame.flat, obs.flat
        if depth == 3:
            for at in range(frame.size):
                stacked[np.uint64(at)] = colours[np.uint64(at)]
        else:
            for pixel in range(frame.size // 3):
                for at in range(depth - 1, -1, -1):
                    fresh = starting or at < 3
                    place = pixel * depth + at
                    stacked[place] = colours[3 * pixel + at % 3] if fresh else stacked[place - 3]
        if self.noise:
            for pixel in range(frame.size // 3):
                for place in range(pixel * depth, pixel * depth + 3):
                    stacked[place] = min(max(stacked[place] + 255.0 * self.noise * normal(state), 0.0), 255.0)


@SENSORS.register("pixels")
class PixelSensor(CameraSensor):
    """One row is still watched, for the reward alone."""

    kind: Literal["pixels"] = "pixels"
    width: Count = Field(default=32, ge=8, le=_MAX_WIDTH)
    height: Count = Field(default=24, ge=8, le=120)
    params_type: ClassVar[type[SensorParams]] = PixelParams
    observation_dtype: ClassVar[type] = np.uint8
    default_agents: ClassVar[tuple[str, str]] = ("dqn", "ppo")

    @classmethod
    def defaults(cls, given: Mapping[str, Any], camera: Camera, *, racing: bool) -> dict[str, Any]:
        return {"history": 2} if racing else {}

    @property
    def frame_shape(self) -> tuple[int, int]:
        return self.height, self.width

    def observation_shape(self, controls: int) -> tuple[int, ...]:
        return self.height, self.width, 3 * self.history

    def watched_rows(self, reward_row: int) -> tuple[int, ...]:
        return (reward_row,)

    def rendering(self, rig: Rig) -> Rendering:
        # The reward needs a row finer than the frame has, so its point is worked out from the pose.
        return Rendering(frame=(self.width, self.height))

    def measure(self, rig: Rig, measured: Measurement, readings: Array, frame: Array) -> None:
        super().measure(rig, measured, readings, frame)
        if measured.frame is not None:
            frame[:] = measured.frame.reshape(frame.shape)
        if measured.picture is not None:
            from redline.driving.sensors.vision import shrunk

            frame[:] = shrunk(measured.picture, self.width, self.height)

    def readings_in(self, rig: Rig, state: list[int | None]) -> list[float]:
        raise FieldError("state", "this driver sees whole frames; give a frame or a step of a lap")
