"""Evaluating a policy with pauses, each of which is followed by a fresh start from stored bytes."""

from types import SimpleNamespace

from redline.driving.simulators import Simulators
from redline.formats.arrays import pack, unpack
from redline.results import Training
from redline.tasks import TASKS
from redline_db.outcome import Outcome


def evaluated(policy, track=None, pauses=()):
    """The outcome and every share yielded. Each of `pauses` is how many slices a turn lasts."""
    references = SimpleNamespace(lap_track=lambda name: track, policy=None)
    outcome = Outcome.of(policy.arrays, Training(), "any")
    shares = []
    for slices in (*pauses, None):
        with Simulators() as simulators:
            evaluation = TASKS[policy.spec.task].evaluate(policy, outcome, references, simulators)
            for count, share in enumerate(evaluation):
                shares.append(share)
                if count == slices:
                    break
        outcome = Outcome.in_checkpoint(unpack(pack(outcome.as_checkpoint())))
    assert not outcome.cursor
    assert shares == sorted(shares) and shares[0] >= 0 and shares[-1] <= 1
    return outcome, shares
