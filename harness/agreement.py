"""How closely Gazebo's sensors agree with the fast simulator's."""

import numpy as np

from harness.simulation import random_poses, simulation
from redline.driving.scene import Scene
from redline.driving.sensors import laser
from redline.driving.spec import DrivingSpec
from redline.driving.step import sense
from redline.spec.base import validate

ROWS = (10, 60, 110)

SCANNER = laser.LaserSensor(sectors=180)


def agreement(lease, track, poses):
    """The share of rows within 1 px of the fast simulator's, and of beams within 3 cm."""
    lease.load(Scene(track, rows=ROWS, laser=True))
    whole_scan = SCANNER.params(validate(DrivingSpec, {}).rig, 0.0)
    sim, ranges = simulation(track, perception={"rows": ROWS}), np.zeros(SCANNER.beams)
    rows, beams = [], []
    for state in random_poses(sim, poses, offset=0.9):
        car = state.car
        sensed = lease.place(car.x, car.y, np.arctan2(car.sin, car.cos))
        sense(sim)
        laser.scan(sim.world.cells, whole_scan, state, ranges)
        rows.append(np.abs(sim.readings - sensed["points"]) <= 1)
        beams.append(np.abs(ranges - np.clip(sensed["ranges"], SCANNER.min_m, SCANNER.range_m)) <= 0.03)
    return np.mean(rows), np.mean(beams)
