"""How closely Gazebo's sensors agree with the fast simulator's."""

import numpy as np

from harness.simulation import random_poses, simulation
from redline.driving.scene import Scene
from redline.driving.sensors import laser
from redline.driving.step import sense

ROWS = (10, 60, 110)


def agreement(lease, track, poses):
    """The share of rows within 1 px of the fast simulator's, and of beams within 3 cm."""
    lease.load(Scene(track, rows=ROWS, laser=True))
    sim, ranges = simulation(track, perception={"rows": ROWS}), np.zeros(laser.BEAMS)
    rows, beams = [], []
    for state in random_poses(sim, poses, offset=0.9):
        car = state.car
        sensed = lease.place(car.x, car.y, np.arctan2(car.sin, car.cos))
        sense(sim)
        laser.scan(sim.world.cells, state, 0.5, ranges)
        rows.append(np.abs(sim.readings - sensed["points"]) <= 1)
        beams.append(np.abs(ranges - np.clip(sensed["ranges"], laser.MIN_M, laser.MAX_M)) <= 0.03)
    return np.mean(rows), np.mean(beams)
