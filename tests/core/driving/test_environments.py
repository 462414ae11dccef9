import copy
import pickle
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from redline.errors import UserError
from redline.spec.options import ImportOptions
from tests.support import ROOT, SHAPES, outline_csv

NAME = "redline/LineFollow-v0"


@pytest.mark.parametrize(
    "keys",
    [{}, {"car": "racer", "sensor_noise": 0.1}, {"car": "turtlebot"}, {"perception": {"kind": "pixels"}}],
    ids=str,
)
@pytest.mark.filterwarnings("error::UserWarning")
def test_the_checker_passes(keys):
    check_env(gymnasium.make(NAME, render_mode="rgb_array", **keys).unwrapped)


@pytest.mark.parametrize(("max_steps", "ending"), [(2, (False, True)), (None, (True, False))])
def test_termination_is_kept_apart_from_truncation(max_steps, ending):
    env = gymnasium.make(NAME, episode={"max_steps": max_steps, "start_offset_m": 0, "start_heading_rad": 0})
    env.reset(seed=0)
    while not any(flags := env.step(1)[2:4]):
        pass
    assert flags == ending


def test_the_vector_env_begins_again_on_the_step_after_an_end():
    envs = gymnasium.make_vec(NAME, 8, episode={"max_steps": 1})
    first, _ = envs.reset(seed=1)
    for ends in (True, False, True):
        observations, rewards, terminated, truncated, _ = envs.step(np.zeros(8, int))
        assert ((terminated | truncated) == ends).all() and rewards.any() == ends
        assert observations in envs.observation_space
    assert (envs.reset(seed=1)[0] == first).all()
    with pytest.raises(UserError, match="from 0 to 2"):
        envs.step(np.full(8, 3))


def test_an_imported_track_is_found_by_name(lab, tmp_path, monkeypatch):
    monkeypatch.setenv("REDLINE_HOME", str(tmp_path / "home"))
    lab.import_track(outline_csv(SHAPES["circle"]).encode(), ImportOptions(name="own"))
    env = gymnasium.make(NAME, track="own", render_mode="rgb_array")
    env.reset(seed=0)
    assert (env.render() == (255, 0, 0)).all(axis=2).any()


def test_a_copy_drives_on_as_the_original_does():
    env = gymnasium.make(NAME, episode={"max_steps": 3})
    env.reset(seed=0)
    twin = copy.deepcopy(env)
    assert [twin.step(1)[1:] for _ in range(3)] == [env.step(1)[1:] for _ in range(3)]


def test_the_vector_env_takes_gymnasiums_time_limit_and_reset_mask():
    envs = gymnasium.make_vec(NAME, 2, max_episode_steps=2, episode={"start_heading_rad": 0})
    envs.reset(seed=0)
    envs.step(np.zeros(2, int))
    envs.reset(options={"reset_mask": np.array([True, False])})
    assert envs.step(np.zeros(2, int))[3].tolist() == [False, True]


def test_an_env_with_a_python_reward_carries_on_in_another_process():
    env = gymnasium.make(NAME, reward={"python": str(ROOT / "rewards/smooth.py")})
    env.reset(seed=0)
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer).step(1)[1])"
    elsewhere = subprocess.check_output([sys.executable, "-c", script], input=pickle.dumps(env))
    assert float(elsewhere) == env.step(1)[1] != 0


def test_a_step_after_the_end_warns_and_begins_no_episode():
    env = gymnasium.make(NAME, episode={"max_steps": 1})
    env.reset(seed=0)
    last, *_, info = env.step(0)
    with pytest.warns(UserWarning, match="already returned terminated"):
        again, *rest = env.step(0)
    assert (again == last).all() and rest == [0, False, True, info]


@pytest.mark.parametrize(
    "keys",
    [{"steps": 5}, {"seconds": 5}, {"evaluate": {"laps": 2}}, {"agent": {"clip": 0.1}}, {"parent": "a"}],
    ids=str,
)
def test_keys_that_mean_nothing_to_an_env_are_refused(keys):
    for make in (gymnasium.make, gymnasium.make_vec):
        with pytest.raises(UserError, match="belongs to an experiment"):
            make(NAME, **keys)


def test_reset_refuses_options_and_follows_the_seed_key():
    for make in (gymnasium.make, gymnasium.make_vec):
        with pytest.raises(UserError, match=r"options\.pose"):
            make(NAME).reset(options={"pose": 0})
        assert (make(NAME, seed=7).reset()[0] == make(NAME).reset(seed=7)[0]).all()
