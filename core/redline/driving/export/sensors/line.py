"""The input `points`."""

from functools import cached_property

from redline.driving.export.sensors.base import SENSOR_GRAPHS, SensorGraph
from redline.driving.export.tensor import Tensor, concatenate, where
from redline.driving.sensors.sectors import NOT_SEEN


class LineGraph(SensorGraph):
    @cached_property
    def _points(self) -> Tensor:
        points = self.graph.input("points", 1, self.spec.perception.n_readings)
        # NaN fails the comparison, and so counts as not seen.
        return where(points >= 0.0, points.clip(0.0, self.image_width - 0.5), NOT_SEEN)

    def steering_point(self) -> Tensor:
        return self._points.take([self.spec.perception.steering_reading(self.spec.reward.row)], axis=1)

    def state_digits(self) -> Tensor:
        return self.row_states(self._points, self.spec.perception.rule)

    def features(self) -> Tensor:
        lost = self._points < 0.0
        offsets = self.graph.memory(*self._points.shape)
        # A line that is out of sight stays at the edge by which it left.
        offsets.next = where(lost, offsets.last.sign(), self.offsets(self._points))
        return concatenate([offsets.next, lost.astype(offsets.next.dtype)])


SENSOR_GRAPHS.add("line", LineGraph)
