"""Driving with a stored policy from frames alone, with no simulator behind them."""

import cv2

from redline.arrays import Array
from redline.errors import UserError
from redline.pilots.load import load_pilot
from redline.policy import Policy
from redline.sim.cars import obey
from redline.sim.setup import build_world, new_simulation
from redline.tracks import CIRCUITS
from redline.tracks.builtin import builtin_track
from redline.vision import line_points


class LiveDriver:
    """Give it a frame every 50 ms."""

    def __init__(self, policy: Policy) -> None:
        self._spec = policy.spec
        if not policy.spec.rows:
            raise UserError("this policy drives by laser, and cannot drive from images")
        # Pilots never look at the map, so any track will do.
        self._sim = new_simulation(build_world(policy.spec, [builtin_track(CIRCUITS[0])]), policy.spec.seed)
        self._pilot = load_pilot(policy.spec, policy.arrays)

    def command(self, frame: Array) -> tuple[float, float]:
        """The v and w for an RGB frame."""
        sim = self._sim
        sim.readings[:] = line_points(frame, self._spec.rows)
        if sim.frame.size:
            sim.frame[:] = cv2.resize(frame, sim.frame.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        self._pilot.respond(sim, self._pilot.memory)
        # With no odometry, the car's speeds are taken to follow its commands.
        obey(sim.world.rules, sim.drive)
        sim.drive.episode_steps += 1
        return float(sim.drive.command_v), float(sim.drive.command_w)
