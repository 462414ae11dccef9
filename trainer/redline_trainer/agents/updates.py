"""The mathematics of one-step temporal-difference learning."""

from redline.kernels.jit import inlined


@inlined
def td_target(reward: float, next_value: float, discount: float, terminated: bool) -> float:
    """The one-step return. Running out of time is not terminal, so it still looks ahead."""
    return reward if terminated else reward + discount * next_value


@inlined
def step_size(initial: float, halving_visits: float, visits: int) -> float:
    """Falls as 1 / visits. An infinite `halving_visits` keeps it at `initial`."""
    return initial / (1.0 + visits / halving_visits)


@inlined
def toward(value: float, target: float, rate: float) -> float:
    return value + rate * (target - value)
