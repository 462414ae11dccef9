"""`follow_the_gap`."""

from typing import cast

import numpy as np

from redline.driving.controllers.gap import GapAgent
from redline.driving.export.controllers.base import CONTROLLER_GRAPHS
from redline.driving.export.graph import Graph
from redline.driving.export.sensors.base import SensorGraph
from redline.driving.export.sensors.laser import LaserGraph
from redline.driving.export.tensor import Tensor, concatenate
from redline.driving.spec import DrivingSpec
from redline.formats.arrays import Arrays


def gap_command(graph: Graph, spec: DrivingSpec, sensor: SensorGraph, policy: Arrays) -> Tensor:
    laser, vehicle = cast(LaserGraph, sensor), spec.vehicle
    angles = laser.scan.angles[laser.scan.sector_beams]
    command = cast(GapAgent, spec.agent).command(
        laser.ranges, angles, vehicle.body.half_width, vehicle.controls[1].limit
    )
    return concatenate(command).astype(np.float32)


CONTROLLER_GRAPHS.add("follow_the_gap", gap_command)
