"""The `SensorGraph` interface, which mirrors `SensorParams`."""

import numpy as np

from redline.driving.export.graph import Graph
from redline.driving.export.speeds import speed_features
from redline.driving.export.tensor import Tensor, as_tensor, concatenate, where
from redline.driving.sensors.sectors import states_by_point
from redline.driving.spec import DrivingSpec
from redline.spec.registry import Registry


class SensorGraph:
    """Add one with `SENSOR_GRAPHS.add(kind, subclass)`. Every tensor has a leading axis of 1."""

    def __init__(self, graph: Graph, spec: DrivingSpec) -> None:
        self.graph = graph
        self.spec = spec
        self.image_width = spec.perception.image_width(spec.rig)

    def steering_point(self) -> Tensor:
        """The steering reading: a column of the image, or -1."""
        raise NotImplementedError

    def state_digits(self) -> Tensor:
        """A table's state, as an integer for each reading."""
        raise NotImplementedError

    def features(self) -> Tensor:
        """A network's inputs from this step's readings."""
        raise NotImplementedError

    def observation(self) -> Tensor:
        """This step's features and speeds, and then those of the steps before."""
        now = self.features()
        if self.spec.perception.sees_speeds:
            now = concatenate([now, speed_features(self.graph, self.spec)])
        older = self.spec.perception.history - 1
        if not older:
            return now
        *leading, width = now.shape
        history = self.graph.memory(*leading, older * width)
        stacked = concatenate([now, where(self.graph.started, history.last, concatenate([now] * older))])
        history.next = stacked.take(np.arange(older * width), axis=len(leading))
        return stacked

    def offsets(self, points: Tensor) -> Tensor:
        """From the image's middle: 1 at its left edge, and -1 at its right."""
        centre = self.image_width / 2
        return (centre - points) / centre

    def row_states(self, points: Tensor, rule: str) -> Tensor:
        states = as_tensor(states_by_point(self.image_width, rule), np.int64)
        return states.take(points * 2.0 + 2.0, axis=0)


SENSOR_GRAPHS = Registry[type[SensorGraph]](
    *(f"redline.driving.export.sensors.{name}" for name in ("line", "laser", "pixels"))
)
