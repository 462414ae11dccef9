"""`planar`: a car that takes its command at once."""

from redline.driving.vehicles.base import Control, Vehicle
from redline.spec.laps import VEHICLES

MAX_SPEED = 20.0
MAX_TURN_RATE = 10.0


def unicycle_controls(top_speed: float, top_turn: float, speed_limit: float) -> tuple[Control, ...]:
    return (
        Control("v", "m/s", 0.0, top_speed, speed_limit, "linear.x"),
        Control("w", "rad/s", -top_turn, top_turn, MAX_TURN_RATE, "angular.z"),
    )


VEHICLES.add("planar", Vehicle(unicycle_controls(3.0, 2.0, MAX_SPEED)))
