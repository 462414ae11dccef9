"""A vehicle in one file: a kinematic bicycle whose steering turns at a limited rate."""

import math

from redline.driving.state import CarState
from redline.driving.vehicles.base import Control, Vehicle, VehicleParams
from redline.spec.laps import VEHICLES


class BicycleState(CarState):
    steering: float


class Bicycle(VehicleParams):
    wheelbase: float
    steering_rate: float

    def apply_limits(self, car, command):
        most = self.steering_rate * self.period
        car.steering += min(max(command[1] - car.steering, -most), most)
        car.v = command[0]
        car.w = car.v * math.tan(car.steering) / self.wheelbase

    def stop(self, car):
        car.v = car.w = car.steering = 0.0

    def control_values(self, car):
        return car.v, car.steering


VEHICLES.add(
    "bicycle",
    Vehicle(
        (Control("v", "m/s", 0, 4, 4, "linear.x"), Control("steering", "rad", -0.5, 0.5, 0.5, "angular.z")),
        Bicycle,
        {"wheelbase": 0.6, "steering_rate": 6.0},
        BicycleState,
        defaults={"actions": [[3, 0], [2, 0.3], [2, -0.3]]},
    ),
)
