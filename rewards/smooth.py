"""An example reward. A server offers each file in this folder by its name: `reward: {python: smooth}`."""

import math


def reward(step):
    return step.progress * math.exp(-4 * step.error**2) - 0.5 * step.steering_change
