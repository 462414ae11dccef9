"""`turtlebot`: a slow, round robot with a laser, which takes its command at once."""

from redline.driving.tracks import MAZE
from redline.driving.vehicles.base import Body, Vehicle
from redline.driving.vehicles.ideal import unicycle_controls
from redline.spec.laps import VEHICLES

VEHICLES.add(
    "turtlebot",
    Vehicle(
        unicycle_controls(0.3, 1.0, speed_limit=0.3),
        body=Body(half_length=0.175, half_width=0.175, round=True, laser_ahead=0.0),
        has_camera=False,
        defaults={
            "track": MAZE,
            "perception": {"kind": "laser"},
            "actions": [[0.3, 0], [0.2, 0.6], [0.2, -0.6]],
            "reward": {"progress": 10, "error": -30, "crash": -100},
            "episode": {"wall_margin_m": 0.1},
            "evaluate": {"tracks": [MAZE]},
        },
        agent_defaults={"pid": {"agent": {"speed": 0.3, "proportional": 1}}}
        | {kind: {"agent": {"speed": 0.3}} for kind in ("follow_the_gap", "pure_pursuit")},
        horizon_s=5.0,
    ),
)
