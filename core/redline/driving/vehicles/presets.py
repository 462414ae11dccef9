"""The cars' sizes and limits."""

from typing import NamedTuple


class Body(NamedTuple):
    # What a continuous action of 1 asks for, in m/s and rad/s.
    top_speed: float
    top_turn: float
    # In m/s². A car with no grip limit takes its commands at once.
    grip: float = 0.0
    thrust: float = 0.0
    half_length: float = 0.99 / 2
    half_width: float = 0.36 / 2
    round: bool = False
    laser_ahead: float = 0.5


CARS = {
    "planar": Body(3.0, 2.0),
    "racer": Body(12.0, 4.0, grip=10.0, thrust=5.0),
    "turtlebot": Body(0.3, 1.0, half_length=0.175, half_width=0.175, round=True, laser_ahead=0.0),
}
