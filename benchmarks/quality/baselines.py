"""The racer and the Q-table beside the tuned PID, and the racer beside its best speed profile."""

import tempfile
from pathlib import Path

import numpy as np

from harness.command import Command
from harness.simulation import drive_laps, trained
from redline.driving.reference import Conditions, reference_pid
from redline.driving.tracks import CIRCUITS
from redline.driving.tracks.builtin import builtin_track
from redline.driving.tracks.smoothing import curvature
from redline.driving.tracks.track import chords
from redline.spec.laps import VEHICLES

DRIVERS = {"Racer": {"car": "racer", "track": "nurburgring"}, "Q-table": {"car": "planar"}}


def profile_seconds(track, car):
    """The least time along the centre line from rest, by a pass each way within the friction circle."""
    steps = np.abs(chords(track.line))
    bends = np.abs(curvature(track.line)).clip(1e-9)
    bends = np.append(bends, bends[0])
    speeds = np.minimum(np.sqrt(car.figures["grip"] / bends), car.controls[1].high / bends).clip(
        max=car.top_speed
    )
    speeds[0] = 0.0

    def spare_grip(at):
        return np.sqrt(max(car.figures["grip"] ** 2 - (speeds[at] ** 2 * bends[at]) ** 2, 0.0))

    for at, step in enumerate(steps):
        reachable = np.sqrt(speeds[at] ** 2 + 2 * min(spare_grip(at), car.figures["thrust"]) * step)
        speeds[at + 1] = min(speeds[at + 1], reachable)
    for at, step in reversed(list(enumerate(steps))):
        stoppable = np.sqrt(speeds[at + 1] ** 2 + 2 * spare_grip(at + 1) * step)
        speeds[at] = min(speeds[at], stoppable)
    return float((2 * steps / (speeds[:-1] + speeds[1:])).sum())


def _against(label, lap, seconds, what):
    if not lap["completed"]:
        return label, lap["ended"], f"{seconds:.1f} s, {what}"
    return label, f"{lap['seconds']:.1f} s", f"{seconds:.1f} s, {what}", f"{seconds / lap['seconds']:.2f}"


def measure():
    with tempfile.TemporaryDirectory() as folder:
        redline = Command(Path(folder))
        for name, body in DRIVERS.items():
            (run,) = redline.json("run", redline.file(body | {"evaluate": {"tracks": CIRCUITS}}))["runs"]
            car = VEHICLES[body["car"]]
            for lap in run["laps"]:
                label = f"{name} on {lap['track']}"
                track = builtin_track(lap["track"])
                tuned = reference_pid(track, Conditions(body["car"], car.top_speed))
                yield _against(label, lap, tuned.seconds, f"the tuned PID ({tuned.settings})")
                (default,) = drive_laps(trained(car=body["car"], agent={"kind": "pid"}), track)
                yield _against(label, lap, default.seconds, "the PID's defaults")
                if car.races:
                    yield _against(label, lap, profile_seconds(track, car), "the best speed profile")
