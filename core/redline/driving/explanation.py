"""A driver as something to explain: success is staying on course for a horizon."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np

from redline.driving.batch_env import DrivingBatchEnv
from redline.driving.controllers.base import Sensed
from redline.driving.laps import LOST_S
from redline.driving.sensors.base import Measurement
from redline.driving.spec import Episode, driving_spec
from redline.driving.step import observe, sense
from redline.driving.tracks.track import Track
from redline.errors import FieldError
from redline.explain.task import ExplainableTask, StateBatch
from redline.formats.arrays import Array
from redline.kernels.records import assign_by_name
from redline.learning.batch_env import Transition
from redline.learning.policy import Policy

_DISTURBED = Episode(start_offset_m=1.0, start_heading_rad=0.9, max_steps=None, lost_seconds=LOST_S)
# A continuous driver's options, as changes to the speed and steering of its own action.
_CHANGES = {
    "my own command": (0, 0),
    "more left": (0, 0.5),
    "more right": (0, -0.5),
    "brake": (-2, 0),
    "full speed": (2, 0),
}
# A network remembers which way a lost line went, so this many steps of a lap are shown to it again.
_RECALLED_STEPS = 41
_BATCH_BYTES = 10_000_000


class ExplainableDriver(ExplainableTask):
    wander = 0.3

    def __init__(self, policy: Policy, tracks: Sequence[Track]) -> None:
        spec = driving_spec(policy)
        vehicle = spec.vehicle
        self._spec = spec.model_copy(update={"episode": _DISTURBED, "vary": {}})
        self._arrays = policy.arrays
        self._tracks = tracks
        self._rate = spec.agent.rater(self.batch_env(1, 0).shared, policy.arrays)
        self.random_ties = spec.agent.random_ties
        self.success = f"staying on course for {vehicle.horizon_s:g} s"
        self.horizon = round(vehicle.horizon_s / spec.period_s)
        self.lead_in = round(vehicle.lead_in_s / spec.period_s)
        self.final_reward = 0.0 if spec.agent.has_values else None
        self.labels = list(map(vehicle.describe, spec.commands)) or list(_CHANGES)
        if any(spec.perception.frame_shape):
            self.trials = (4000, 2000, 3000)
            self.batch = min(self.batch, _BATCH_BYTES // int(np.prod(spec.observation_shape)))

    def batch_env(self, size: int, seed: int) -> DrivingBatchEnv:
        return DrivingBatchEnv(self._spec.model_copy(update={"seed": seed}), self._tracks, size)

    def succeeded(self, transition: Transition) -> Array:
        return ~transition.terminated

    def states_of(self, env: DrivingBatchEnv, which: Array) -> StateBatch:
        sensed = Sensed(env.states["car"]["v"][which], env.readings[which], env.observations[which])
        features, keys, scores = self._rate(sensed)
        if env.continuous:
            own = scores.clip(-1, 1)
            changes = np.pad(list(_CHANGES.values()), ((0, 0), (0, own.shape[1] - 2)))
            actions = own[:, None] + changes
            features = np.hstack([features, own])
            scores = np.zeros(actions.shape[:2])
            chosen = np.zeros(len(own), np.int64)
        else:
            actions = np.broadcast_to(np.arange(scores.shape[1]), scores.shape)
            luck = np.random.default_rng(env.states["steps"].sum()).random(scores.shape)
            best = scores == scores.max(axis=1, keepdims=True)
            chosen = (best + luck * self.random_ties).argmax(axis=1)
        return StateBatch(features, keys, np.ones(scores.shape, bool), chosen, scores, actions)

    def _standing(self, speed: float | None, turn: float | None) -> DrivingBatchEnv:
        sees_speeds = self._spec.perception.sees_speeds
        if sees_speeds and speed is None:
            raise FieldError("speed", "this driver also goes by its own speed, so give it in m/s")
        if not sees_speeds and (speed, turn) != (None, None):
            raise FieldError("turn" if speed is None else "speed", "this driver does not see its own speeds")
        env = self.batch_env(1, 0)
        vehicle = self._spec.vehicle
        held = (speed, turn, *[0] * (len(vehicle.controls) - 2))
        for name, value in zip(vehicle.felt_fields, cycle(held), strict=False):
            env.states["car"][name] = value or 0
        env.shared.world.sensor.noise = 0
        return env

    def _as_state(self, env: DrivingBatchEnv) -> StateBatch:
        observe(env.car(0))
        return self.states_of(env, np.arange(1))

    def in_state(self, state: list[int | None], speed: float | None, turn: float | None) -> StateBatch:
        readings = self._spec.perception.readings_in(self._spec.rig, state)
        env = self._standing(speed, turn)
        env.readings[0] = readings
        return self._as_state(env)

    def at_frame(self, frame: Array, speed: float | None, turn: float | None) -> StateBatch:
        env = self._standing(speed, turn)
        self._spec.perception.measure(
            self._spec.rig, Measurement(picture=frame), env.readings[0], env.shared.frame
        )
        return self._as_state(env)

    def at_step(self, track: Track, trace: Array, step: int) -> StateBatch:
        if step >= len(trace):
            raise FieldError("step", f"the drive ends at step {len(trace) - 1:,}")
        env = DrivingBatchEnv(self._spec.model_copy(update={"sensor_noise": 0}), [track], 1)
        sim = env.car(0)
        for age, at in enumerate(range(max(step - _RECALLED_STEPS, 0), step + 1)):
            for part in ("car", "episode"):
                assign_by_name(env.states[part], trace[at : at + 1])
            sim.state.episode.steps = age
            sense(sim)
            observe(sim)
        now = self.states_of(env, np.arange(1))
        if step + 1 < len(trace) and not self._spec.command_delay:
            driven = tuple(trace[step + 1][control.name] for control in self._spec.vehicle.controls)
            if driven in self._spec.commands:
                now.chosen[0] = self._spec.commands.index(driven)
        return now
