"""What a network sees: the latest steps' sensors and the car's own speeds, never its pose or the map."""

import numpy as np

from redline.driving.sensors import camera
from redline.driving.sensors.laser import MAX_M
from redline.driving.spec import DrivingSpec
from redline.driving.state import Simulation
from redline.kernels.jit import Array, Record, inlined, kernel
from redline.kernels.rng import normal


def new_observations(spec: DrivingSpec, count: int) -> Array:
    return np.zeros(
        (count, *spec.observation_shape), np.uint8 if spec.perception.kind == "pixels" else np.float32
    )


@inlined
def observe(sim: Simulation, seen: Array) -> None:
    """Put this step's values, each within ±1, at the front of `seen`, and move the older ones back."""
    rules, drive, readings = sim.world.rules, sim.drive, sim.readings
    starting = drive.episode_steps == 0
    width = len(seen) // rules.history
    for at in range(len(seen) - 1, width - 1, -1):
        seen[at] = seen[at - width]
    for row in range(len(readings)):
        reading = readings[row]
        if rules.laser and row:
            seen[row] = 2.0 * np.sqrt(reading / MAX_M) - 1.0
        elif reading >= 0.0:
            seen[row] = (camera.CENTRE_PX - reading) * (1.0 / camera.CENTRE_PX)
        else:
            # A line that is out of sight stays at the edge by which it left.
            seen[row] = 0.0 if starting else np.sign(seen[row])
        if not rules.laser:
            seen[len(readings) + row] = reading < 0.0
    if rules.speeds:
        seen[width - 2] = min(2.0 * drive.v / rules.top_speed - 1.0, 1.0)
        seen[width - 1] = min(max(drive.w / rules.top_turn, -1.0), 1.0)
    if starting:
        for at in range(width, len(seen)):
            seen[at] = seen[at - width]


@kernel
def observe_frame(rules: Record, drive: Record, frame: Array, seen: Array) -> None:
    """As `observe`, with a frame's three colours as the values of each pixel."""
    starting, depth = drive.episode_steps == 0, seen.shape[2]
    for y in range(seen.shape[0]):
        for x in range(seen.shape[1]):
            for at in range(depth - 1, 2, -1):
                seen[y, x, at] = frame[y, x, at % 3] if starting else seen[y, x, at - 3]
            for colour in range(3):
                seen[y, x, colour] = frame[y, x, colour]
    if rules.noise:
        for y in range(seen.shape[0]):
            for x in range(seen.shape[1]):
                for colour in range(3):
                    seen[y, x, colour] = min(
                        max(seen[y, x, colour] + 255.0 * rules.noise * normal(drive), 0.0), 255.0
                    )


def look(sim: Simulation, seen: Array) -> None:
    if sim.frame.size:
        observe_frame(sim.world.rules, sim.drive, sim.frame, seen)
    else:
        observe(sim, seen)
