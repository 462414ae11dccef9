"""Driving with a stored policy from frames alone, with no simulator behind them."""

import cv2
import numpy as np

from redline.driving.controllers.load import load_pilot
from redline.driving.sensors.camera import NOT_SEEN
from redline.driving.sensors.vision import line_points
from redline.driving.setup import build_world, new_simulation
from redline.driving.spec import DrivingSpec
from redline.driving.state import Simulation
from redline.driving.tracks import CIRCUITS
from redline.driving.tracks.builtin import builtin_track
from redline.driving.vehicles.base import apply_limits
from redline.errors import UserError
from redline.formats.arrays import Array
from redline.learning.policy import Policy


def read_frame_into(sim: Simulation, spec: DrivingSpec, frame: Array) -> None:
    if not spec.rows:
        raise UserError("this policy drives by laser, and cannot use a camera's frames")
    sim.readings[:] = line_points(frame, spec.rows)
    if sim.frame.size:
        sim.frame[:] = cv2.resize(frame, sim.frame.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)


class LiveDriver:
    """Give it a frame every 50 ms."""

    def __init__(self, policy: Policy) -> None:
        self._spec = policy.driving
        # Pilots never look at the map, so any track will do.
        self._sim = new_simulation(
            build_world(policy.driving, [builtin_track(CIRCUITS[0])]), policy.driving.seed
        )
        self._pilot = load_pilot(policy.driving, policy.arrays)
        # A policy is compiled now, or refused if it cannot use frames, and not once the robot moves.
        self.command(np.zeros((1, 1, 3), np.uint8))
        self.reset()

    def reset(self) -> None:
        """Start again from a standstill, with no memory of earlier frames."""
        drive = self._sim.drive
        drive.v = drive.w = drive.last_w = drive.command_v = drive.command_w = 0.0
        drive.episode_steps = 0

    def sees_line(self, frame: Array) -> bool:
        """Whether any row that the policy watches holds the line."""
        return bool((line_points(frame, self._spec.rows) != NOT_SEEN).any())

    def command(self, frame: Array) -> tuple[float, float]:
        """The v and w for an RGB frame."""
        sim = self._sim
        read_frame_into(sim, self._spec, frame)
        self._pilot.respond(sim, self._pilot.memory)
        # With no odometry, the car's speeds are taken to follow its commands.
        apply_limits(sim.world.rules, sim.drive)
        sim.drive.episode_steps += 1
        return float(sim.drive.command_v), float(sim.drive.command_w)
