from unittest.mock import patch

import numpy as np
import pytest

from harness.servers import gazebo_is_up, ros_command
from redline.driving.batch_env import DrivingJob
from redline.driving.simulators import Simulators
from redline.formats.arrays import fingerprint, pack, unpack
from redline.learning.trainer import new_trainer
from redline.spec.experiment import parse_run
from tests.pausing import evaluated
from tests.support import Command, shape, trained


@pytest.fixture(scope="module", autouse=True)
def nodes(tmp_path_factory):
    with ros_command(Command(tmp_path_factory.mktemp("ros")), "up", ready=gazebo_is_up) as process:
        yield process


def test_a_lap_carries_on_under_a_new_lease():
    evaluate = {"tracks": ["simple"], "simulator": "gazebo"}
    policy = trained(agent={"kind": "pid", "speed": 8, "integral": 0.5}, evaluate=evaluate)
    whole, _ = evaluated(policy, shape("circle"))
    with patch("redline.tasks.driving.SLICE_SECONDS", 0):
        paused, _ = evaluated(policy, shape("circle"), pauses=(1, 70, 100))
    (lap,) = paused.laps
    assert lap.completed
    assert [lap.model_copy(update={"real_time_factor": whole.laps[0].real_time_factor})] == whole.laps
    first, second = (unpack(outcome.traces[0])["trace"] for outcome in (whole, paused))
    assert len(first) > 171
    np.testing.assert_allclose(second.tolist(), first.tolist(), atol=1e-6)


def test_a_candidate_carries_on_under_a_new_lease():
    spec = parse_run(
        {"simulator": "gazebo", "agent": {"kind": "es", "population": 4}, "episode": {"max_steps": 20}}
    )
    track = shape("circle")

    def turn(checkpoint, calls=None):
        with Simulators() as simulators:
            simulator = simulators.open("gazebo", spec, track, "flat")
            trainer = new_trainer(spec.agent, DrivingJob(spec, [track], simulator))
            trainer.restore(unpack(pack(checkpoint)))
            if calls:
                trainer.deadline = 0.0
            for _ in range(calls or 1):
                trainer.train(1)
        return trainer

    paused = turn({}, calls=30)
    assert paused.steps == 0 and paused.spent > 0
    assert fingerprint(turn(paused.checkpoint()).policy()) == fingerprint(turn({}).policy())
