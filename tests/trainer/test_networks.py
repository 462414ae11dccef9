from types import SimpleNamespace

import numpy as np
import pytest

from redline.driving.tracks.builtin import builtin_track
from redline.formats.arrays import fingerprint, pack, unpack
from redline.learning.batch_env import Transition
from redline.learning.policy import Policy
from redline.learning.trainer import new_trainer
from redline.networks import greedy_actions
from redline.spec.agents import DqnAgent, PpoAgent
from redline_trainer.agents.dqn import double_q_target
from redline_trainer.agents.evolution import centred_ranks
from redline_trainer.agents.ppo import gae
from redline_trainer.agents.replay import ReplayBuffer
from tests.support import drive_laps, finish, trained, trainer_for


def test_double_q_evaluates_the_online_networks_best_legal_action():
    online = np.array([[9.0, 1, 2]])
    target = np.array([[100.0, 50, 4]])
    assert double_q_target(1.0, 0.5, online, target, np.array([[False, True, True]])) == 3.0


def test_advantages_bootstrap_at_a_time_limit_but_not_at_a_failure():
    ones, ends = np.ones(3, np.float32), np.array([False, True, False])
    never = np.zeros(3, bool)
    assert gae(ones, 0 * ones, 4 * ones, ends, never, 0.5, 1.0).tolist() == [3.5, 1, 3]
    assert gae(ones, 0 * ones, 4 * ones, never, ends, 0.5, 1.0).tolist() == [4.5, 3, 3]


def test_equal_scores_share_a_rank():
    assert centred_ranks(np.array([7, 1, 7])).tolist() == [0.25, -0.5, 0.25]


def deep_trainer(agent, env, seed):
    return new_trainer(agent, SimpleNamespace(batch_env=lambda _: env, seed=seed))


class Guessing:
    """The higher an action, the more it pays; but only those up to the one shown are legal."""

    continuous = False

    def __init__(self, size):
        self.rng = np.random.default_rng(0)
        self.observations, self.masks = np.zeros((size, 4), np.float32), np.zeros((size, 4), bool)

    def reset(self):
        shown = self.rng.integers(4, size=(len(self.masks), 1))
        self.observations[:], self.masks[:] = shown == np.arange(4), shown >= np.arange(4)

    def step(self, actions):
        assert self.masks[np.arange(len(actions)), actions].all()
        self.reset()
        return Transition(actions / 3, actions >= 0, actions < 0, self.observations.copy())

    def state(self):
        return {"observations": self.observations, "masks": self.masks}


@pytest.mark.parametrize("agent", [DqnAgent(), PpoAgent(envs=64, batch=128)], ids=["dqn", "ppo"])
def test_agents_learn_any_task_and_keep_to_its_masks(agent):
    trainer = deep_trainer(agent, Guessing(agent.envs), seed=0)
    trainer.train(20_000)
    chosen = greedy_actions(
        trainer.policy(), np.eye(4, dtype=np.float32), np.tri(4, dtype=bool), continuous=False
    )
    assert chosen.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("agent", [DqnAgent(), PpoAgent(envs=64, batch=128)], ids=["dqn", "ppo"])
def test_a_checkpoint_restores_by_name_and_what_it_lacks_stays_initial(agent):
    first = deep_trainer(agent, Guessing(agent.envs), seed=0)
    first.train(1000)
    saved = dict(reversed(first.checkpoint().items()))
    lacking = ["learner.opt_state.adam.mu.actor.0.weights", "masks"]
    for key in lacking:
        assert saved.pop(key).any()

    second = deep_trainer(agent, Guessing(agent.envs), seed=0)
    initial = second.checkpoint()
    second.restore(saved)
    assert fingerprint(second.checkpoint()) == fingerprint(saved | {key: initial[key] for key in lacking})


def test_replayed_returns_stop_at_a_failure_and_skip_a_time_limit():
    env = Guessing(1)
    replay = ReplayBuffer(env, 100)
    for step in range(6):
        replay.add(env.observations, env.masks, step, Transition(1.0, step == 1, step == 3, None))
    batch = replay.sample(np.random.default_rng(0), (1, 99), 0.5, n_steps=2)
    seen = set(zip(*(column[0].tolist() for column in (*batch[1:4], batch.valid)), strict=True))
    assert seen == {(0, 1.5, 0, True), (1, 1, 0, True), (2, 1.5, 0.25, False), (3, 1.5, 0.25, False)}


LEARNERS = {
    "dqn": {"agent": {"kind": "dqn"}, "steps": 100_000},
    "ppo": {"agent": {"kind": "ppo"}, "steps": 300_000},
    "continuous ppo": {"agent": {"kind": "ppo"}, "actions": "continuous", "steps": 400_000},
    "es": {"car": "racer", "steps": 8_000_000},
    "pixels": {"perception": {"kind": "pixels"}, "agent": {"replay": 10_000}, "steps": 50_000},
    "laser": {"perception": {"kind": "laser"}},
    "turtlebot": {"car": "turtlebot", "track": "maze"},
}


@pytest.mark.parametrize("name", LEARNERS)
def test_it_learns_to_lap_and_a_saved_policy_drives_the_same(name):
    policy = trained(**{"track": "nurburgring"} | LEARNERS[name])
    track = builtin_track("maze" if name == "turtlebot" else "simple")
    laps = drive_laps(policy, track)
    assert laps[0].completed
    assert drive_laps(Policy.from_npz(policy.to_npz()), track) == laps


@pytest.mark.parametrize("name", LEARNERS)
def test_a_seed_repeats_through_a_checkpoint(name):
    given = LEARNERS[name] | {
        "steps": {"es": 100_000, "pixels": 1000}.get(name, 20_000),
        "sensor_noise": 0.01,
    }
    first, second = trainer_for(**given)[1], trainer_for(**given)[1]
    first.train(given["steps"] // 3)
    second.restore(unpack(pack(first.checkpoint())))
    second.train(given["steps"])
    assert fingerprint(second.policy()) == fingerprint(trained(**given).arrays)
    assert fingerprint(second.policy()) != fingerprint(trained(**given, seed=1).arrays)


def test_networks_sweep_and_continue_like_tables(lab):
    body = {
        "track": ["simple", "generated-3"],
        "steps": 20_000,
        "sweep": {"agent.kind": ["dqn", "ppo", "es"]},
    }
    parents = [run.id for run in finish(lab, body).runs]
    children = finish(lab, {"steps": 1000, "sweep": {"parent": parents}})
    assert children.counts == {"succeeded": 3}
    assert all(lab.episodes(parent) for parent in parents)
