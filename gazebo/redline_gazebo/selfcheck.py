"""Proves that the installed Gazebo renders and moves a car: `python -m redline_gazebo.selfcheck`."""

import math
from contextlib import closing

import numpy as np

from redline.driving.scene import Scene
from redline.driving.sensors.vision import line_points
from redline.driving.tracks.builtin import builtin_track
from redline_gazebo.server import GazeboServer
from redline_gazebo.world import Quality


def main() -> None:
    track = builtin_track("simple")
    start = track.line[0]
    scene = Scene(track, frame=(160, 120), laser=True)
    with closing(GazeboServer(scene, Quality())) as server:
        server.place(float(start.real), float(start.imag), float(np.angle(track.tangents[0])))
        moment = server.step(1.0, 0.0)
    if moment.image is None or abs(line_points(moment.image, [60])[0] - scene.camera.width / 2) > 40:
        raise SystemExit("Gazebo's camera does not show the line ahead of the car")
    if moment.ranges is None or not np.isfinite(moment.ranges[[0, -1]]).all():
        raise SystemExit("Gazebo's laser does not see the walls beside the car")
    if math.dist(moment.pose[:2], (start.real, start.imag)) < 0.01:
        raise SystemExit("Gazebo's physics does not move the car")


if __name__ == "__main__":
    main()
