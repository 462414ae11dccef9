"""The input `ranges`."""

from functools import cached_property
from typing import cast

import numpy as np

from redline.driving.export.sensors.base import SENSOR_GRAPHS, SensorGraph
from redline.driving.export.tensor import Tensor, concatenate, where
from redline.driving.sensors.laser import LaserSensor
from redline.driving.sensors.sectors import LAST_SECTOR

# A table's level of a range is how many of these it reaches.
_LEVELS_M = (0.25, 0.5, 1.0, 2.0, 4.0)


class LaserGraph(SensorGraph):
    @property
    def scan(self) -> LaserSensor:
        return cast(LaserSensor, self.spec.perception)

    @cached_property
    def ranges(self) -> Tensor:
        """In double precision, so that the balance rounds down to the same column as in the lab."""
        scan = self.scan
        ranges = self.graph.input("ranges", 1, scan.beams).take(scan.sector_beams, axis=1).astype(np.float64)
        # NaN fails the comparison, and so counts as a beam that met nothing.
        return where(ranges < scan.range_m, ranges, scan.range_m).clip(scan.min_m, scan.range_m)

    @cached_property
    def _balance(self) -> Tensor:
        nearness = 1.0 / self.ranges
        sectors = nearness.shape[1]
        side = np.arange(sectors // 2)
        right = nearness.take(side, axis=1).sum()
        left = nearness.take(sectors - 1 - side, axis=1).sum()
        column = (1.0 - (right - left) / (left + right)) * (self.image_width / 2)
        return column.astype(np.int64).astype(np.float32)

    def steering_point(self) -> Tensor:
        return self._balance

    def state_digits(self) -> Tensor:
        levels = (self.ranges.reshape(-1, 1) >= _LEVELS_M).astype(np.int64).sum().reshape(1, -1)
        return concatenate([self.row_states(self._balance, self.spec.perception.rule), levels + LAST_SECTOR])

    def features(self) -> Tensor:
        shares = (self.ranges / self.scan.range_m).astype(np.float32)
        return concatenate([self.offsets(self._balance), shares.sqrt() * 2.0 - 1.0])


SENSOR_GRAPHS.add("laser", LaserGraph)
