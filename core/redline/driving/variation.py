"""`vary`: figures of the car, its sensor and its delay that differ from one training episode to the next."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from redline.errors import FieldError
from redline.kernels.rng import random_state
from redline.spec.base import refuse, suggestion

# A `DrivingSpec`, whose own module imports this one.
Spec = Any
# Each episode picks one of this many draws, so that a step pays nothing for what is derived from them.
DRAWS = 256
_STREAM = 7
# A policy's actions are scaled by these.
_FIXED = ("car.top_speed_m_s", "car.max_steering_rad")
_SENSOR_FIGURES = ("noise_m", "ahead_m")


def variable_keys(spec: Spec) -> list[str]:
    keys = ["command_delay", "sensor_noise"]
    keys += [f"perception.{name}" for name in _SENSOR_FIGURES if name in type(spec.perception).model_fields]
    for key, section in (
        ("car", spec.vehicle.chassis),
        ("camera", spec.perception.uses_camera and spec.camera),
    ):
        keys += [f"{key}.{name}" for name, value in section or () if isinstance(value, float)]
    return [key for key in keys if key not in _FIXED]


def changed(spec: Spec, values: Mapping[str, float]) -> Spec:
    """With other values at some dotted keys, and nothing varied. Only their own sections are checked."""
    update: dict[str, Any] = {"vary": {}}
    sections: dict[str, dict[str, float]] = {}
    for key, value in values.items():
        section, _, name = key.partition(".")
        if name:
            sections.setdefault(section, {})[name] = value
        else:
            update[key] = value
    for key, figures in sections.items():
        own: Any = spec.vehicle.chassis if key == "car" else getattr(spec, key)
        update[key] = type(own).checked(**(dict(own) | figures))
    return spec.model_copy(update=update)


def check_variation(spec: Spec) -> None:
    """Each end of each range must make a valid run."""
    known = variable_keys(spec)
    for key, (low, high) in spec.vary.items():
        if key not in known:
            raise refuse(f"vary.{key[:100]}", f"this run cannot vary it; {suggestion(key, known)}")
        if low > high:
            raise refuse(f"vary.{key}", "should be [low, high]")
    for end in range(2 * bool(spec.vary)):
        try:
            extreme = changed(spec, {key: ends[end] for key, ends in spec.vary.items()})
            type(spec).checked(**extreme.model_dump(warnings=False))
        except FieldError as error:
            raise refuse("vary", str(error)) from None


def draws(spec: Spec) -> list[Spec]:
    rng = np.random.default_rng(random_state(spec.seed, _STREAM))

    def draw(key: str, low: float, high: float) -> float:
        return (
            int(rng.integers(int(low), int(high) + 1)) if key == "command_delay" else rng.uniform(low, high)
        )

    ranges = sorted(spec.vary.items())
    return [changed(spec, {key: draw(key, *ends) for key, ends in ranges}) for _ in range(DRAWS)]
