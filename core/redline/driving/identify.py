"""Fitting a steered car's figures to a log of its commands and poses."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from redline.driving.drive_log import DriveLog
from redline.driving.vehicles.base import VehicleParams, apply_limits, integrate
from redline.driving.vehicles.single_track import SteeredState, steered
from redline.errors import UserError
from redline.formats.arrays import Array
from redline.kernels.jit import kernel
from redline.spec.chassis import Chassis

WINDOW_S = 1.0
MIN_SECONDS = 20.0
# Every fourth stretch of this length is held out, so that both parts see every kind of driving.
_STRETCH_S = 4.0
_MOST_WINDOWS = 2000
_MOVING_M_S = 0.2
# Commands from this long before a window set the steering at its start, which no log has.
_LEAD_IN_S = 0.5
# A log cannot tell mass from inertia, or the wheelbase from the steering's gain. Measure those.
FITTED = (
    "friction",
    "front_stiffness",
    "rear_stiffness",
    "yaw_inertia_kg_m2",
    "centre_height_m",
    "steering_gain",
    "steering_rate_rad_s",
    "steering_lag_s",
    "steering_delay_s",
    "acceleration_m_s2",
    "motor_lag_s",
    "brake_lag_s",
    "motor_delay_s",
)
# What doubling a figure costs, in metres of error. It keeps those that the log says nothing about.
_PRIOR_M = 0.01
_LEAST_SCALE_S = 0.02
_TYPICAL_ERROR_M = 0.02


class Errors(NamedTuple):
    """Of the position after `WINDOW_S` of logged commands, in metres."""

    median: float
    p95: float


class Identified(NamedTuple):
    chassis: Chassis
    # In steps of the log.
    command_delay: int
    windows: int
    fitted: Errors
    start: Errors
    kinematic: Errors


@kernel
def _replay(
    vehicle: VehicleParams,
    cars: Array,
    logged: Array,
    commands: Array,
    firsts: Array,
    lead_in: int,
    path: Array,
) -> None:
    """From the logged state at each of `firsts`, into `path`: (windows, steps, x and y)."""
    car = cars[0]
    for window in range(len(firsts)):
        first = firsts[window]
        car.steering = car.goal_steering = vehicle.steering_gain * commands[first - lead_in, 1]  # type: ignore[attr-defined]
        for step in range(first - lead_in, first + path.shape[1]):
            if step <= first:
                car.x, car.y, car.cos, car.sin = (
                    logged[step, 0],
                    logged[step, 1],
                    logged[step, 2],
                    logged[step, 3],
                )
                car.v, car.w, car.slip = logged[step, 4], logged[step, 5], logged[step, 6]
            apply_limits(vehicle, car, commands[step])
            integrate(vehicle, car)
            if step >= first:
                path[window, step - first, 0], path[window, step - first, 1] = car.x, car.y


class _Windows:
    def __init__(self, log: DriveLog, delay: int) -> None:
        self._log = log
        self._commands = np.roll(log.commands, delay, axis=0)
        self._states = log.states
        self._steps = round(WINDOW_S / log.period_s)
        self._lead_in = round(_LEAD_IN_S / log.period_s)
        firsts = np.arange(2 * self._lead_in, len(log.commands) - self._steps - 1)
        stretches = np.floor_divide([firsts, firsts + self._steps], round(_STRETCH_S / log.period_s))
        breaks = np.cumsum(log.breaks)
        unbroken = breaks[firsts - 2 * self._lead_in] == breaks[firsts + self._steps + 1]
        usable = unbroken & (stretches[0] == stretches[1]) & (self._states[firsts, 4] > _MOVING_M_S)
        held_out = stretches[0] % 4 == 3
        self.training, self.held_out = (self._some(firsts[usable & each]) for each in (~held_out, held_out))

    def _some(self, firsts: Array) -> Array:
        if not len(firsts):
            raise UserError(f"the car must move for longer: log at least {MIN_SECONDS:g} s of varied driving")
        return firsts[:: max(self._steps // 5, len(firsts) // _MOST_WINDOWS)].copy()

    def misses(self, chassis: Chassis, firsts: Array) -> Array:
        """(windows, steps, x and y)."""
        path = np.empty((len(firsts), self._steps, 2))
        vehicle = steered(chassis).params(self._log.period_s)
        _replay(vehicle, SteeredState.zeros(1), self._states, self._commands, firsts, self._lead_in, path)
        return np.asarray(path - self._states[firsts[:, None] + 1 + np.arange(self._steps), :2])

    def errors(self, chassis: Chassis) -> Errors:
        return _errors(np.hypot(*self.misses(chassis, self.held_out)[:, -1].T))

    def kinematic_errors(self, chassis: Chassis) -> Errors:
        """Of a car that never slips, given the logged speeds and the steering as asked."""
        steps = self.held_out[:, None] + np.arange(self._steps)
        states, period_s = self._states, self._log.period_s
        metres = period_s * (states[steps, 4] + states[steps + 1, 4]) / 2
        curvature = np.tan(chassis.steering_gain * self._commands[steps, 1]) / chassis.wheelbase_m
        turns = metres * curvature
        slip = np.arctan(chassis.wheelbase_m * chassis.front_weight * curvature)
        heading = states[self.held_out, 2] + 1j * states[self.held_out, 3]
        moved = heading * (metres * np.exp(1j * (turns.cumsum(axis=1) - turns / 2 + slip))).sum(axis=1)
        logged = states[self.held_out + self._steps, :2] - states[self.held_out, :2]
        return _errors(np.abs(moved - logged @ [1, 1j]))


def _errors(distances: Array) -> Errors:
    return Errors(*np.percentile(distances, [50, 95]).round(4).tolist())


def _fit(windows: _Windows, start: Chassis, period_s: float) -> tuple[float, Chassis]:
    low, high = np.array([Chassis.limits(name) for name in FITTED]).T
    high = np.where([name.endswith("delay_s") for name in FITTED], np.minimum(high, period_s), high)
    first = np.array([getattr(start, name) for name in FITTED])
    scale = np.where(
        [name.endswith(("lag_s", "delay_s", "height_m")) for name in FITTED],
        np.maximum(first, _LEAST_SCALE_S),
        first,
    )
    # A lag under a tick has no effect, and so no gradient.
    guess = np.clip(scale, low + 1e-3 * scale, high - 1e-3 * scale)

    def with_figures(figures: Array) -> Chassis:
        return start.model_copy(update=dict(zip(FITTED, figures.tolist(), strict=True)))

    def residuals(figures: Array) -> Array:
        misses = windows.misses(with_figures(figures), windows.training)
        quarter = max(misses.shape[1] // 4, 1)
        return np.concatenate([misses[:, ::-quarter].ravel(), _PRIOR_M * (figures - first) / scale])

    found = least_squares(
        residuals,
        guess,
        bounds=(low, high),
        x_scale=scale,
        loss="soft_l1",
        f_scale=_TYPICAL_ERROR_M,
        max_nfev=60,
    )
    rounded = np.array([float(f"{value:.4g}") for value in found.x.round(6)]).clip(low, high)
    return found.cost, with_figures(rounded)


def identify(log: DriveLog, start: Chassis) -> Identified:
    """Tries ever longer delays, in whole steps, for as long as the fit improves."""
    best = (np.inf, start, 0)
    for delay in range(round(_LEAD_IN_S / log.period_s)):
        cost, chassis = _fit(_Windows(log, delay), start, log.period_s)
        if cost >= best[0]:
            break
        best = (cost, chassis, delay)
    _, chassis, delay = best
    windows = _Windows(log, delay)
    return Identified(
        chassis,
        delay,
        len(windows.held_out),
        windows.errors(chassis),
        _Windows(log, 0).errors(start),
        windows.kinematic_errors(chassis),
    )
