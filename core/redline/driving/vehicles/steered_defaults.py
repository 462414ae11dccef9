"""The experiment keys that suit a steered car, in proportion to its figures."""

from typing import Any

from redline.driving.tracks import SMALL
from redline.spec.chassis import Chassis
from redline.spec.limits import MAX_DELAY_STEPS

Keys = dict[str, Any]
_TRAINING_TRACKS = [f"{SMALL}{number}" for number in range(1, 65)]
_LAP_TRACKS = [f"{SMALL}{number}" for number in range(101, 104)]
# How far each figure of a real car may be from the stated one, as a share of it.
_DOUBT = {
    "friction": 0.1,
    "front_stiffness": 0.08,
    "rear_stiffness": 0.08,
    "yaw_inertia_kg_m2": 0.15,
    "steering_gain": 0.06,
    "steering_rate_rad_s": 0.15,
    "motor_lag_s": 0.2,
    "brake_lag_s": 0.2,
}


def _within_limits(name: str, value: float) -> float:
    low, high = Chassis.limits(name)
    return round(min(max(value, low), high), 6)


def usual_variation(chassis: Chassis, period_s: float, command_delay: int) -> Keys:
    """Enough for a driver to survive a real car, whose figures are rough and whose commands come late."""
    doubts = {
        f"car.{name}": [_within_limits(name, getattr(chassis, name) * (1 + side * share)) for side in (-1, 1)]
        for name, share in _DOUBT.items()
    }
    return doubts | {
        "car.steering_delay_s": [min(chassis.steering_delay_s, period_s) / 2, period_s],
        "car.motor_delay_s": [chassis.motor_delay_s / 2, min(chassis.motor_delay_s + 0.02, period_s)],
        "command_delay": [command_delay, min(command_delay + 1, MAX_DELAY_STEPS)],
    }


def _listed(chassis: Chassis, speeds: tuple[float, ...], angles: tuple[float, ...]) -> list[list[float]]:
    """From shares of the top speed and of full lock."""
    sides = sorted({side * angle + 0.0 for angle in angles for side in (1, -1)}, key=abs)
    top, lock = chassis.top_speed_m_s, chassis.max_steering_rad
    return [[round(speed * top, 3), round(angle * lock, 3)] for speed in speeds for angle in sides]


def run_defaults(chassis: Chassis) -> Keys:
    return {
        "period_s": 0.04,
        "track": _TRAINING_TRACKS,
        "camera": {"ahead_m": round(0.4 * chassis.length_m, 3), "left_m": 0.0},
        "perception": {"kind": "laser", "beams": 1080, "span_rad": 4.7, "range_m": 12.0, "view_rad": 3.2},
        "actions": _listed(chassis, (0.25,), (0, 0.3, 1)),
        "episode": {"wall_margin_m": 0.07},
        "evaluate": {"tracks": _LAP_TRACKS},
    }


def agent_defaults(chassis: Chassis) -> dict[str, Keys]:
    racing = {
        "actions": "throttle",
        "perception": {"sectors": 20, "focus": 0.6},
        "reward": {"crash": -200, "steering_change": -0.2},
        "episode": {"max_steps": 500, "wall_margin_m": 0.05, "extra_noise": 0.005},
        "evaluate": {"tracks": _LAP_TRACKS},
    }
    learner = {"reward_scale": 0.005, "discount": 0.985}
    ppo = {"envs": 512, "batch": 2048, "epochs": 2, "learning_rate": 0.002, "entropy": 0.01}
    listed = _listed(chassis, (0.3, 0.7), (0, 0.3, 1))
    return {
        "pid": {
            "agent": {"speed": round(0.25 * chassis.top_speed_m_s, 3), "proportional": 1, "derivative": 0}
        },
        "follow_the_gap": {"agent": {"speed": chassis.top_speed_m_s, "gain": 0.6}},
        "pure_pursuit": {
            "agent": {"speed": chassis.top_speed_m_s, "grip_m_s2": round(4.75 * chassis.friction, 2)}
        },
        "es": racing | {"steps": 20_000_000},
        "ppo": racing | {"steps": 26_000_000, "agent": learner | ppo},
        "dqn": racing | {"steps": 2_000_000, "agent": learner, "actions": listed},
    }
