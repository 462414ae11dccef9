"""A driver as a subject: success is staying on course for a horizon."""

from collections.abc import Sequence

import numpy as np

from redline.driving.batch_env import Cars, DrivingBatchEnv
from redline.driving.controllers.table import Table, acting_slot, advice_slot, find_slot, load_table, state_of
from redline.driving.laps import LOST_S
from redline.driving.live import read_frame_into
from redline.driving.observation import look
from redline.driving.sensors import camera
from redline.driving.sensors.render import draw
from redline.driving.simulator import sense
from redline.driving.spec import Episode
from redline.driving.state import Simulation
from redline.driving.tracks.track import Track
from redline.driving.vehicles.base import STEP_S
from redline.errors import FieldError, UserError
from redline.explain.task import ExplainableTask, StateBatch
from redline.kernels.jit import Array, kernel
from redline.learning.batch_env import Transition
from redline.learning.policy import Policy
from redline.networks import ACTOR, forward
from redline.spec.agents import DqnAgent, PidAgent, TableAgent

_HORIZON_S = {"planar": 3.0, "racer": 2.0, "turtlebot": 5.0}
_DISTURBED = Episode(start_offset_m=1.0, start_heading_rad=0.9, max_steps=None, lost_seconds=LOST_S)
# A continuous driver's options, as changes to its own action.
_CHANGES = {
    "my own command": (0, 0),
    "more left": (0, 0.5),
    "more right": (0, -0.5),
    "brake": (-2, 0),
    "full speed": (2, 0),
}
# A network remembers which way a lost line went, so this many steps of a lap are shown to it again.
_RECALLED_STEPS = 41
_COARSE_PX = 16
_BATCH_BYTES = 10_000_000


@kernel
def _look_up(shared: Simulation, cars: Cars, table: Table, codes: Array, values: Array) -> None:
    for index in range(len(codes)):
        drive, readings = cars.drives[index], cars.readings[index]
        sim = Simulation(
            shared.world, drive, readings, shared.tally, shared.history, shared.trace, shared.frame
        )
        codes[index] = state_of(sim)
        if len(table.codes):
            slot = acting_slot(table, find_slot(table.codes, codes[index]), advice_slot(table, readings))
            for action in range(values.shape[1]):
                values[index, action] = table.values[slot, action]


class ExplainableDriver(ExplainableTask):
    wander = 0.3

    def __init__(self, policy: Policy, tracks: Sequence[Track]) -> None:
        spec = policy.driving
        if isinstance(spec.agent, PidAgent):
            raise UserError("the PID follows a formula and weighs no choices, so no method applies to it")
        self._spec, self._arrays, self._tracks = (
            spec.model_copy(update={"episode": _DISTURBED}),
            policy.arrays,
            tracks,
        )
        self._is_table = isinstance(spec.agent, TableAgent)
        self.random_ties = isinstance(spec.agent, TableAgent) and spec.agent.ties == "random"
        none = np.zeros((0, 0), np.int64)
        self._table = (
            load_table(spec, policy.arrays)
            if self._is_table
            else Table(none.ravel(), 1.0 * none, none, 0, 0, 1.0 * none, False)
        )
        self.success = f"staying on course for {_HORIZON_S[spec.car]:g} s"
        self.horizon, self.lead_in = round(_HORIZON_S[spec.car] / STEP_S), 80 if spec.car == "racer" else 20
        self.final_reward = 0.0 if isinstance(spec.agent, TableAgent | DqnAgent) else None
        self.labels = [
            f"{v:g} m/s " + (f"{'left' if w > 0 else 'right'} at {abs(w):g} rad/s" if w else "straight on")
            for v, w in spec.commands
        ] or list(_CHANGES)
        if spec.perception.kind == "pixels":
            self.trials = (4000, 2000, 3000)
            self.batch = min(self.batch, _BATCH_BYTES // int(np.prod(spec.observation_shape)))

    def arena(self, size: int, seed: int) -> DrivingBatchEnv:
        return DrivingBatchEnv(self._spec.model_copy(update={"seed": seed}), self._tracks, size)

    def succeeded(self, transition: Transition) -> Array:
        return ~transition.terminated

    def situations(self, arena: DrivingBatchEnv, which: Array) -> StateBatch:
        codes, values = np.zeros(len(arena.masks), np.int64), np.zeros(arena.masks.shape)
        _look_up(arena.shared, arena.cars, self._table, codes, values)
        codes, seen = codes[which], arena.observations[which]
        if self._is_table:
            # A table knows only its state, so its explanation must not depend on anything finer.
            digits = codes[:, None] // camera.ROW_STATES ** np.arange(self._spec.readings) % camera.ROW_STATES
            features, scores = (
                (digits[:, :, None] == np.arange(camera.ROW_STATES)).reshape(len(codes), -1),
                values[which],
            )
        else:
            features, scores = _redness(seen) if seen.ndim == 4 else seen, forward(self._arrays, ACTOR, seen)
            # A network's exact inputs never repeat, so memory goes by two sectors and its speed.
            places = camera.ROW_STATES ** (
                self._spec.readings - 1 - np.array([0, self._spec.steering_reading])
            )
            codes = codes[:, None] // places % camera.ROW_STATES @ np.array([camera.ROW_STATES, 1])
            codes = codes * 16 + (
                arena.drives["v"][which].astype(int).clip(0, 15) if self._spec.sees_speeds else 0
            )
        if arena.continuous:
            own = scores.clip(-1, 1)
            actions, features = own[:, None] + np.array(list(_CHANGES.values())), np.hstack([features, own])
            scores, chosen = np.zeros(actions.shape[:2]), np.zeros(len(own), np.int64)
        else:
            actions = np.broadcast_to(np.arange(scores.shape[1]), scores.shape)
            luck = np.random.default_rng(arena.drives["steps"].sum()).random(scores.shape)
            best = scores == scores.max(axis=1, keepdims=True)
            chosen = (best + luck * self.random_ties).argmax(axis=1)
        return StateBatch(features, codes, np.ones(scores.shape, bool), chosen, scores, actions)

    def _standing(self, speed: float | None, turn: float | None) -> DrivingBatchEnv:
        if self._spec.sees_speeds and speed is None:
            raise FieldError("speed", "this driver also goes by its own speed, so give it in m/s")
        if not self._spec.sees_speeds and (speed, turn) != (None, None):
            raise FieldError("turn" if speed is None else "speed", "this driver does not see its own speeds")
        fleet = self.arena(1, 0)
        fleet.drives["v"], fleet.drives["w"], fleet.shared.world.rules.noise = speed or 0, turn or 0, 0
        return fleet

    def _as_situation(self, fleet: DrivingBatchEnv) -> StateBatch:
        look(fleet.car(0), fleet.observations[0])
        return self.situations(fleet, np.arange(1))

    def in_state(self, state: list[int | None], speed: float | None, turn: float | None) -> StateBatch:
        kind, count = self._spec.perception.kind, self._spec.readings
        if kind == "pixels":
            raise FieldError("state", "this driver sees whole frames; give a frame or a step of a lap")
        points = [camera.point_in(sector, self._spec.sector_rule) for sector in state]
        if len(state) != count or None in points:
            span = camera.SECTOR_RULES[self._spec.sector_rule]
            raise FieldError(
                "state", f"should be {count} sector(s) from {span.min():.0f} to {span.max():.0f}, or 'lost'"
            )
        if kind == "laser":
            if state[0] is None or not all(level in range(6) for level in state[1:]):
                raise FieldError(
                    "state", "should be the balance from -8 to 8, and then each range from 0 to 5"
                )
            points[1:] = [0.18 * 2 ** (level or 0) for level in state[1:]]
        fleet = self._standing(speed, turn)
        fleet.cars.readings[0] = points
        return self._as_situation(fleet)

    def at_frame(self, frame: Array, speed: float | None, turn: float | None) -> StateBatch:
        fleet = self._standing(speed, turn)
        read_frame_into(fleet.car(0), self._spec, frame)
        return self._as_situation(fleet)

    def at_step(self, track: Track, trace: Array, step: int) -> StateBatch:
        if step >= len(trace):
            raise FieldError("step", f"the drive ends at step {len(trace) - 1:,}")
        fleet = DrivingBatchEnv(self._spec.model_copy(update={"sensor_noise": 0}), [track], 1)
        sim = fleet.car(0)
        for sim.drive.episode_steps, pose in enumerate(trace[max(step - _RECALLED_STEPS, 0) : step + 1]):
            for name in ("x", "y", "cos", "sin", "v", "w", "offset", "cell"):
                sim.drive[name] = pose[name]
            sense(sim.world, sim.drive, sim.readings)
            if sim.frame.size:
                draw(sim.world.cells, sim.drive, sim.frame, np.empty(sim.frame.shape[1]))
            look(sim, fleet.observations[0])
        now = self.situations(fleet, np.arange(1))
        if step + 1 < len(trace) and not self._spec.command_delay:
            driven = (trace[step + 1]["v"], trace[step + 1]["w"])
            if driven in self._spec.commands:
                now.chosen[0] = self._spec.commands.index(driven)
        return now


def _redness(frames: Array) -> Array:
    """The newest frames, coarsely."""
    count, height, width = frames.shape[:3]
    down, across = -(-height // _COARSE_PX), -(-width // _COARSE_PX)
    red = frames[:, : height - height % down, : width - width % across, 0] / np.float32(255)
    return np.asarray(
        red.reshape(count, height // down, down, width // across, across).mean(axis=(2, 4)).reshape(count, -1)
    )
