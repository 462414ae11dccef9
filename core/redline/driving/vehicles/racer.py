"""`racer`: a car whose speed change and cornering together stay within a circle of grip."""

import numpy as np

from redline.driving.state import CarState
from redline.driving.vehicles.base import Vehicle, VehicleParams
from redline.driving.vehicles.ideal import unicycle_controls
from redline.formats.arrays import Array
from redline.spec.laps import VEHICLES

_TOP_SPEED = 12.0
_TOP_TURN = 4.0


class GripLimited(VehicleParams):
    # In m/s².
    grip: float
    thrust: float

    def apply_limits(self, car: CarState, command: Array) -> None:
        wanted = (min(max(command[0], 0.0), _TOP_SPEED) - car.v) * self.rate
        change = min(max(wanted, -self.grip), self.thrust)
        w = min(max(command[1], -_TOP_TURN), _TOP_TURN)
        cornering = (car.v + max(change, 0.0) * self.period) * w
        share = self.grip / max(np.sqrt(change * change + cornering * cornering), self.grip)
        car.v += share * change * self.period
        car.w = share * w


VEHICLES.add(
    "racer",
    Vehicle(
        unicycle_controls(_TOP_SPEED, _TOP_TURN, speed_limit=_TOP_SPEED),
        GripLimited,
        {"grip": 10.0, "thrust": 5.0},
        races=True,
        agent_defaults={
            "es": {"steps": 40_000_000, "reward": {"crash": -1000}},
            "ppo": {
                "steps": 8_000_000,
                "agent": {"reward_scale": 0.005, "discount": 0.98},
                "reward": {"crash": -600, "offset": -2},
                "episode": {"wall_margin_m": 0.45},
            },
            "dqn": {
                "steps": 2_000_000,
                "actions": [[v, w] for v in (5, 12) for w in (0, 0.3, -0.3, 0.8, -0.8, 2, -2)],
                "agent": {"reward_scale": 0.005, "discount": 0.98},
            },
        },
        horizon_s=2.0,
        lead_in_s=4.0,
    ),
)
