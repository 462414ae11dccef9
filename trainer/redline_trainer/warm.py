"""Compiling the kernels, or loading them from the cache, before the first run needs them."""

from typing import Any

from redline.fleet import Fleet
from redline.laps import Outing
from redline.policy import Policy
from redline.sim.loop import FastSimulator
from redline.spec.driving import DrivingSpec
from redline.spec.options import LapRequest
from redline.tracks import CIRCUITS
from redline.tracks.builtin import builtin_track
from redline_trainer.agents.load import learns, new_trainer

_SPECS: tuple[dict[str, Any], ...] = ({"steps": 1}, {"agent": {"kind": "pid"}}, {"car": "racer", "steps": 1})


def warm_up() -> None:
    track = builtin_track(CIRCUITS[0])
    for kind in ("line", "pixels"):
        Fleet(DrivingSpec.checked(perception={"kind": kind}), [track], 1).reset()
    for spec in (DrivingSpec.checked(**keys) for keys in _SPECS):
        policy = Policy(spec, {})
        if learns(spec):
            trainer = new_trainer(spec, [track], FastSimulator())
            trainer.train(spec.steps)
            policy = Policy(spec, trainer.policy())
        Outing(policy, track, LapRequest(track=CIRCUITS[0])).attempt(1, FastSimulator())


if __name__ == "__main__":
    warm_up()
