import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from redline.driving.state import Ending, EpisodeState
from redline.driving.tracks import CIRCUITS
from redline.driving.tracks.builtin import builtin_track
from redline.formats.arrays import fingerprint, pack, unpack
from redline.learning.policy import Policy
from redline.spec.experiment import plan_experiment
from redline.spec.experiment_file import read_experiment
from redline_trainer.agents.tabular import LearnerParams, step_size, td_target, update
from tests.support import ROOT, SHAPES, drive_laps, shape, shared_data, track_from, trained, trainer_for


def test_only_termination_drops_the_future():
    assert td_target(1.0, 4.0, 0.5, False) == 3.0
    assert td_target(1.0, 4.0, 0.5, True) == 1.0


def test_the_step_size_halves():
    assert (step_size(0.5, 50, 50), step_size(0.8, np.inf, 1000)) == (0.25, 0.8)


def test_the_thesis_stores_the_first_reward_and_bootstraps_at_a_crash():
    settings = LearnerParams.blank(learning_rate=0.8, learning_rate_visits=np.inf, discount=0.9)
    settings.first_visit_stores_reward = settings.bootstrap_at_failure = True
    values, visits = np.zeros(1), np.zeros(1, np.int64)
    update(values, visits, 0, settings, EpisodeState.blank(reward=10), 50.0)
    assert values[0] == 10
    update(values, visits, 0, settings, EpisodeState.blank(reward=-100, ending=Ending.WALL), 50.0)
    assert values[0] == pytest.approx(10 + 0.8 * (-100 + 45 - 10))


@pytest.fixture(scope="module")
def study():
    specs = plan_experiment(read_experiment(ROOT / "examples" / "study.yaml")).runs
    return [trained(**spec.model_dump()) for spec in specs]


def _ratio(policy, track):
    (lap,) = drive_laps(policy, track, attempts=1)
    assert lap.completed
    return lap.seconds / (track.length_m / 3)


def test_the_study_finishes_every_lap_close_to_full_speed(study):
    ratios = [_ratio(each, builtin_track(name)) for each in study for name in each.spec.evaluate.tracks]
    assert len(ratios) == 108
    assert max(ratios) <= 1.06
    assert np.median(ratios) <= 1.04


@pytest.mark.parametrize("name", [*SHAPES, *CIRCUITS])
def test_its_drivers_lap_other_shapes_and_the_measured_circuits(study, name):
    track = shape(name) if name in SHAPES else track_from(shared_data(f"circuits/{name}.csv").read_bytes())
    assert max(_ratio(policy, track) for policy in study) < 1.2


def test_sarsa_learns_with_own_actions_and_rows():
    actions = [[3, 0], [2, 1.2], [2, -1.2]]
    policy = trained(agent={"kind": "sarsa"}, actions=actions, perception={"rows": [40, 90]})
    assert _ratio(policy, builtin_track("nurburgring")) < 1.15


def test_the_policy_follows_the_seed_and_the_rule():
    specs = [{}, {}, {"seed": 1}, {"agent": {"kind": "sarsa"}}]
    hashes = [fingerprint(trained(steps=5000, **spec).arrays) for spec in specs]
    assert hashes[0] == hashes[1]
    assert len(set(hashes)) == 3


@given(st.integers(0, 30_000), st.sampled_from(["q_learning", "sarsa"]), st.sampled_from([None, "thesis"]))
def test_a_checkpoint_at_any_step_changes_nothing(pause, kind, preset):
    given = {"agent": {"kind": kind, "preset": preset}, "perception": {"points": 3}, "steps": 30_000}
    first, second = trainer_for(**given)[1], trainer_for(**given)[1]
    first.train(pause)
    second.restore(unpack(pack(first.checkpoint())))
    second.train(30_000)
    assert fingerprint(second.policy()) == fingerprint(trained(**given).arrays)


def test_a_saved_policy_drives_the_same(study):
    track = builtin_track("simple")
    assert drive_laps(Policy.from_npz(study[-1].to_npz()), track) == drive_laps(study[-1], track)


def test_a_table_that_keeps_meeting_new_states_is_stopped():
    perception, actions = {"rows": list(range(20, 100, 10))}, [[1, w / 32] for w in range(-32, 32)]
    with pytest.raises(MemoryError, match="outgrown 5,000,000 values"):
        trained(perception=perception, actions=actions, sensor_noise=1, steps=10**9)
