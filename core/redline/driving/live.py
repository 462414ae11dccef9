"""Driving with a stored policy from frames alone, with no simulator behind them."""

import numpy as np

from redline.driving.sensors.base import Measurement
from redline.driving.sensors.sectors import NOT_SEEN
from redline.driving.sensors.vision import line_points
from redline.driving.setup import build_world, new_simulation
from redline.driving.spec import driving_spec
from redline.driving.tracks import CIRCUITS
from redline.driving.tracks.builtin import builtin_track
from redline.driving.vehicles.base import actuate
from redline.errors import UserError
from redline.formats.arrays import Array
from redline.kernels.records import array_of
from redline.learning.policy import Policy


class LiveDriver:
    """Give it an RGB frame every `period_s` seconds."""

    def __init__(self, policy: Policy) -> None:
        spec = self._spec = driving_spec(policy)
        if spec.vehicle.chassis:
            raise UserError(
                f"{spec.car_name} takes a steering angle, not a Twist; export its driver as .onnx"
            )
        self.period_s = spec.period_s
        self.controls = spec.vehicle.controls
        # Controllers never look at the map, so any track will do.
        self._sim = new_simulation(spec, build_world(spec, [builtin_track(CIRCUITS[0])]), spec.seed)
        self._controller = spec.agent.controller(self._sim, policy.arrays)
        # A policy is compiled now, or refused if it cannot use frames, and not once the robot moves.
        self.command(np.zeros((1, 1, 3), np.uint8))
        self.reset()

    def reset(self) -> None:
        """Start again from a standstill, with no memory of earlier frames."""
        for part in ("car", "command", "episode"):
            array_of(self._sim.state)[part] = 0

    def sees_line(self, frame: Array) -> bool:
        """Whether any row that the policy watches holds the line."""
        return bool((line_points(frame, self._spec.rows, self._spec.camera) != NOT_SEEN).any())

    def command(self, frame: Array) -> tuple[float, ...]:
        """A value for each of `controls`."""
        sim = self._sim
        self._spec.perception.measure(self._spec.rig, Measurement(picture=frame), sim.readings, sim.frame)
        self._controller.act(sim, self._controller.memory)
        # With no odometry, the car's speeds are taken to follow its commands.
        actuate(sim.world.vehicle, sim.state)
        sim.state.episode.steps += 1
        return tuple(sim.state.command.tolist())
