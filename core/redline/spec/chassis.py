"""The figures of a steered car, and the presets that a `car` section starts from."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from redline.spec.base import Number, Section, refuse

PRESETS: dict[str, dict[str, float]] = {
    # The figures of f1tenth_gym, with the caps that the F1TENTH benchmarks put on speed and steering.
    "f1tenth": {},
    # A 1/18-scale car. Its size and limits are the maker's, and the rest are estimates.
    "deepracer": {
        "length_m": 0.3,
        "width_m": 0.2,
        "wheelbase_m": 0.165,
        "front_weight": 0.5,
        "centre_height_m": 0.05,
        "mass_kg": 1.7,
        "yaw_inertia_kg_m2": 0.012,
        "friction": 0.8,
        "max_steering_rad": 0.52,
        "top_speed_m_s": 4.0,
        "acceleration_m_s2": 4.0,
        "full_power_m_s": 3.0,
    },
}


class Chassis(Section):
    """The `car` section: a preset, with any of its figures changed."""

    base: Literal["f1tenth", "deepracer"]
    length_m: Number = Field(default=0.58, ge=0.05, le=2)
    width_m: Number = Field(default=0.31, ge=0.03, le=1.5)
    wheelbase_m: Number = Field(default=0.3302, ge=0.03, le=2)
    front_weight: Number = Field(default=0.5192, ge=0.2, le=0.8, description="The front axle's share.")
    centre_height_m: Number = Field(default=0.074, ge=0, le=0.5, description="Of the centre of mass.")
    mass_kg: Number = Field(default=3.74, ge=0.01, le=500)
    yaw_inertia_kg_m2: Number = Field(default=0.04712, ge=1e-6, le=500)
    friction: Number = Field(default=1.0489, ge=0.05, le=3)
    front_stiffness: Number = Field(default=4.718, ge=0.5, le=50, description="Share of grip per radian.")
    rear_stiffness: Number = Field(default=5.4562, ge=0.5, le=50)
    max_steering_rad: Number = Field(default=0.4, ge=0.02, le=0.8)
    steering_gain: Number = Field(default=1.0, ge=0.2, le=3, description="The angle got over the one asked.")
    steering_rate_rad_s: Number = Field(default=3.2, ge=0.1, le=100)
    steering_lag_s: Number = Field(default=0.0, ge=0, le=2, description="The servo's time constant.")
    steering_delay_s: Number = Field(default=0.02, ge=0, le=0.1, description="At most `period_s`.")
    top_speed_m_s: Number = Field(default=8.0, ge=0.2, le=20)
    acceleration_m_s2: Number = Field(default=9.51, ge=0.1, le=30, description="The most, either way.")
    full_power_m_s: Number = Field(default=7.319, ge=0.1, le=30, description="Above it, thrust falls.")
    motor_lag_s: Number = Field(default=0.21, ge=0, le=5, description="The time constant of speeding up.")
    brake_lag_s: Number = Field(default=0.053, ge=0, le=5)
    motor_delay_s: Number = Field(default=0.0, ge=0, le=0.1, description="At most `period_s`.")

    @classmethod
    def with_defaults(cls, given: dict[str, Any]) -> dict[str, Any]:
        return PRESETS.get(str(given.get("base")), {}) | given

    @classmethod
    def limits(cls, figure: str) -> tuple[float, float]:
        low, high, *_ = cls.model_fields[figure].metadata
        return low.ge, high.le

    def full_throttle_m_s(self, period_s: float) -> tuple[float, float]:
        """How much more speed, and how much less, must be asked for to get all of its acceleration."""
        # The speed moves on while a command holds, and while it is on its way.
        motor, brake = (lag + 2 * period_s for lag in (self.motor_lag_s, self.brake_lag_s))
        return self.acceleration_m_s2 * motor, self.acceleration_m_s2 * brake

    @model_validator(mode="after")
    def _wheels_are_under_it(self) -> Self:
        if self.wheelbase_m > self.length_m:
            raise refuse("wheelbase_m", f"should be at most `length_m`, which is {self.length_m:g}")
        return self


def car_name(car: Any) -> str:
    """For a stored spec's `car`. One whose figures differ from its preset's is ranked with no other."""
    if isinstance(car, str):
        return car
    base: str = car["base"]
    return base if Chassis(**car) == Chassis.checked(base=base) else f"modified {base}"
