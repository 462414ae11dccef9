from contextlib import closing

import numpy as np

from harness.servers import require_gazebo
from harness.simulation import random_poses, simulation
from redline.driving.scene import Scene
from redline.driving.step import sense
from redline.driving.tracks.builtin import builtin_track
from redline.spec.experiment import parse_run
from redline_gazebo.server import GazeboServer
from redline_gazebo.world import Quality

LIDAR = {"kind": "laser", "beams": 1080, "span_rad": 4.7, "range_m": 12, "ahead_m": 0.1, "sectors": 1080}


def test_gazebos_laser_follows_its_keys_and_the_outlines():
    require_gazebo()
    keys = {"agent": {"kind": "pid"}, "perception": LIDAR}
    track = builtin_track("small-6")
    sim = simulation(track, **keys)
    agreed = []
    with closing(GazeboServer(Scene.for_run(parse_run(keys), track, "flat"), Quality())) as server:
        for state in random_poses(sim, 40, offset=0.1, heading=0.3):
            car = state.car
            ranges = server.place(float(car.x), float(car.y), float(np.arctan2(car.sin, car.cos))).ranges
            sense(sim)
            agreed.append(np.abs(ranges.clip(0.08, 12) - sim.readings[1:]) <= 0.03)
    assert np.mean(agreed) >= 0.97
