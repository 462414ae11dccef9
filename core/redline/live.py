"""Driving with a stored policy from frames alone, with no simulator behind them."""

from redline.compiled import Array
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
        # Pilots never look at the map, so any track will do.
        self._sim = new_simulation(build_world(policy.spec, [builtin_track(CIRCUITS[0])]), policy.spec.seed)
        self._pilot = load_pilot(policy.spec, policy.arrays)

    def command(self, frame: Array) -> tuple[float, float]:
        """The v and w for an RGB frame."""
        sim = self._sim
        sim.readings[:] = line_points(frame, self._spec.perception.rows)
        self._pilot.respond(sim, self._pilot.memory)
        obey(sim.drive)
        sim.drive.episode_steps += 1
        return float(sim.drive.command_v), float(sim.drive.command_w)
