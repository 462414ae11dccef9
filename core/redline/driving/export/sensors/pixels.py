"""The input `frame`."""

import numpy as np

from redline.driving.export.sensors.base import SENSOR_GRAPHS, SensorGraph
from redline.driving.export.tensor import Tensor


class PixelGraph(SensorGraph):
    def features(self) -> Tensor:
        height, width = self.spec.perception.frame_shape
        return self.graph.input("frame", 1, height, width, 3, dtype=np.uint8).astype(np.float32)


SENSOR_GRAPHS.add("pixels", PixelGraph)
