"""Each key of an experiment changes its result, or is refused by name."""

import numpy as np
import pytest
from pydantic import BaseModel

from redline.errors import FieldError
from redline.spec.base import overlay, swept_value
from redline.spec.experiment import parse_run, plan_experiment, with_key
from tests.support import finish

# Values to try for each key. The first that differs from the base's is used.
OTHERS = {
    "track": ["generated-5"], "car": ["racer", "planar"], "seed": [1], "steps": [900], "seconds": [1e-9],
    "actions": [[[0.3, 0], [0.1, 0.9], [0.1, -0.9]]], "sensor_noise": [0.2], "command_delay": [3],
    "look": ["lit"], "period_s": [0.1], "camera.width": [320], "camera.height": [100], "camera.fov_deg": [70],
    "camera.height_m": [0.2], "camera.ahead_m": [0.1], "camera.left_m": [-0.1],
    "perception.rows": [[30]], "perception.points": [3, 2], "perception.sector_rule": ["floor"],
    "perception.speeds": [True, False], "perception.history": [3], "perception.sectors": [3],
    "perception.beams": [31], "perception.span_rad": [2], "perception.range_m": [0.7],
    "perception.noise_m": [0.2], "perception.ahead_m": [0.1], "perception.view_rad": [2],
    "perception.focus": [0.5],
    "perception.width": [16], "perception.height": [16],
    "reward.row": [10], "reward.bands": [[{"up_to": 0.1, "reward": 5}]], "reward.speed": [3],
    "reward.progress": [3], "reward.offset": [-3], "reward.error": [-9], "reward.steering_change": [-3],
    "reward.crash": [-77], "reward.python_sha256": ["0" * 64], "reward.win": [9], "reward.move": [-0.5],
    "episode.start_poses": [2], "episode.direction": ["reverse"], "episode.start_offset_m": [0.1],
    "episode.start_heading_rad": [0.1], "episode.max_steps": [7], "episode.wall_margin_m": [0.4],
    "episode.extra_noise": [0.2], "episode.max_error": [0.1], "episode.lost_seconds": [3],
    "evaluate.tracks": [["generated-7"]], "evaluate.laps": [2], "evaluate.attempts": [1],
    "evaluate.start": [0.3], "evaluate.starts": [2], "vary": [{"command_delay": [0, 3]}],
    "evaluate.direction": ["reverse"], "evaluate.look": ["lit"],
    "evaluate.opponents": [["highest"]], "evaluate.matches": [21],
    "agent.preset": ["thesis"], "agent.learning_rate": [0.1], "agent.learning_rate_visits": [2],
    "agent.discount": [0.3], "agent.epsilon": [0.5], "agent.epsilon_decay": [0.5],
    "agent.epsilon_min": [0.99],
    "agent.exploration": ["value_noise"], "agent.first_visit_stores_reward": [True],
    "agent.bootstrap_at_failure": [True], "agent.trust_visits": [1], "agent.ties": ["first"],
    "agent.speed": [0.2], "agent.proportional": [9], "agent.integral": [3], "agent.derivative": [0.6],
    "agent.hidden": [[5]], "agent.decay_steps": [50], "agent.envs": [4], "agent.rollout": [8],
    "agent.batch": [8], "agent.reward_scale": [3], "agent.output": ["softmax"], "agent.updates": [2],
    "agent.replay": [40], "agent.lookahead": [2], "agent.target_rate": [0.5], "agent.epochs": [5],
    "agent.trace_decay": [0.1], "agent.clip": [1e-5], "agent.entropy": [0.5], "agent.spread": [0.9],
    "agent.population": [6], "agent.episodes": [2],
    "rules": ["gym-2.4"], "observation": ["plain"], "opponents": [["self"]], "roles": [True], "games": [1],
}  # fmt: skip
# These need Gazebo, a file or another run, or choose the base. Other tests cover them.
ELSEWHERE = {
    "task", "simulator", "evaluate.simulator", "parent", "imported", "reward.python", "agent.kind",
    "perception.kind",
}  # fmt: skip
# A lap that is finished at once needs neither a second attempt nor the chance that `seed` decides, and a
# base that never fails or ties cannot show what it would do then. Each must count for some other base.
OCCASIONAL = {
    "evaluate.attempts", "evaluate.laps", "seed", "agent.ties", "agent.bootstrap_at_failure", "reward.crash",
    "episode.lost_seconds", "episode.wall_margin_m", "camera.height",
}  # fmt: skip

LAP = {"evaluate": {"tracks": ["generated-1"]}}
TABLE = LAP | {"steps": 3000, "episode": {"start_heading_rad": 1}}
NETWORK = {"hidden": [4], "envs": 8, "rollout": 4, "batch": 16}
DEEP = {"steps": 300, "evaluate": {"tracks": []}}
CARDS = {"task": "chefs_hat", "evaluate": {"matches": 200, "opponents": ["random"]}}
# Each base, and the keys to try on it. JAX compiles for each shape, so networks try only their own.
BASES = {
    "q_learning": (TABLE, ""),
    "sarsa on three rows": (TABLE | {"agent": {"kind": "sarsa"}, "perception": {"points": 3}}, ""),
    "a table that knows little": (LAP | {"steps": 5}, ("agent.ties", "evaluate.attempts")),
    "turtlebot": (TABLE | {"car": "turtlebot"}, ""),
    "pid": (LAP | {"agent": {"kind": "pid"}}, ""),
    "es racer": (TABLE | {"car": "racer", "agent": {"population": 4, "episodes": 1}}, ""),
    "dqn": (DEEP | {"agent": NETWORK | {"kind": "dqn"}}, "agent"),
    "ppo": (DEEP | {"agent": NETWORK | {"kind": "ppo"}}, "agent"),
    "continuous ppo": (DEEP | {"agent": NETWORK | {"kind": "ppo"}, "actions": "continuous"}, "agent.spread"),
    "pixels": (DEEP | {"agent": NETWORK, "perception": {"kind": "pixels"}}, "perception"),
    "card script": (CARDS | {"agent": {"kind": "highest"}}, ""),
    "card network": (CARDS | {"agent": NETWORK, "steps": 300}, ("r", "o", "g", "s", "e", "agent.spread")),
}


def keys_of(spec):
    for key, value in spec:
        yield from [f"{key}.{inner}" for inner, _ in value] if isinstance(value, BaseModel) else [key]


def outcome(lab, body):
    (run,) = finish(lab, body, jobs=1).runs
    return run.require_success().policy_sha256, run.laps, run.matches, lab.episodes(run.id)


def ignored_keys(lab, base, prefixes):
    spec, before = parse_run(base), outcome(lab, base)
    for key in keys_of(spec):
        if key in ELSEWHERE or not key.startswith(prefixes):
            continue
        now = swept_value(spec.model_dump(mode="json"), key)
        try:
            if outcome(lab, with_key(base, key, next(each for each in OTHERS[key] if each != now))) == before:
                yield key
        except FieldError as error:
            assert error.field


@pytest.mark.parametrize("name", BASES)
def test_each_key_is_honoured_or_refused(lab, name):
    base, prefixes = BASES[name]
    # The PID steers by one row. The others only tell it that the line is still in sight.
    occasional = OCCASIONAL | {"perception.points"} if name == "pid" else OCCASIONAL
    assert set(ignored_keys(lab, base, prefixes)) <= occasional - set(np.atleast_1d(prefixes))


@pytest.mark.parametrize("key", sorted(OCCASIONAL - {"agent.ties", "evaluate.attempts"}))
def test_the_occasional_keys_count_where_they_can(lab, key):
    failing = {} if key == "evaluate.laps" else {"episode": {"start_offset_m": 1, "lost_seconds": 0.5}}
    assert not list(ignored_keys(lab, overlay(TABLE | {"steps": 100_000}, failing), key))


def test_a_child_that_only_evaluates_honours_or_refuses_each_key(lab):
    parent = finish(lab, {"perception": {"points": 3}}).id
    assert set(ignored_keys_of_child(lab, parent)) <= {"seed", "evaluate.attempts"}


def ignored_keys_of_child(lab, parent):
    base = LAP | {"parent": parent, "steps": 0}
    before = outcome(lab, base)
    for key in set(keys_of(parse_run({}))) - ELSEWHERE:
        try:
            if (
                outcome(lab, with_key(base, key, 2 if key == "perception.points" else OTHERS[key][0]))
                == before
            ):
                yield key
        except FieldError:
            pass


@pytest.mark.parametrize(
    "key", [{"actions": "hard"}, {"steps": 1000}, {"episode": {"max_steps": 5}}], ids=str
)
def test_a_sweep_may_share_a_key_that_only_some_agents_use(key):
    with pytest.raises(FieldError, match="would have no effect, since `pid`"):
        plan_experiment(key | {"agent": {"kind": "pid"}})
    assert len(plan_experiment(key | {"sweep": {"agent.kind": ["pid", "sarsa"]}}).runs) == 2


@pytest.mark.parametrize("name", BASES)
def test_a_spec_with_every_default_is_an_experiment(name):
    spec = parse_run(BASES[name][0])
    assert plan_experiment(spec.model_dump(mode="json")).runs == [spec]


def test_a_swept_section_keeps_the_keys_beside_it():
    (spec,) = plan_experiment({"agent": {"discount": 0.5}, "sweep": {"agent": [{"kind": "sarsa"}]}}).runs
    assert (spec.agent.kind, spec.agent.discount) == ("sarsa", 0.5)
