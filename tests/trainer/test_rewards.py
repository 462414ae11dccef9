import json
import re
from dataclasses import replace

import pytest

from redline.errors import FieldError
from tests.support import finish

ON_SIMPLE = {"actions": "medium", "evaluate": {"tracks": ["simple"]}}


@pytest.fixture
def local(lab, tmp_path):
    return replace(lab, local_folder=tmp_path)


def written(folder, body):
    (folder / "own.py").write_text(f"import math\ndef reward(step):\n    {body}\n")
    return {"reward": {"python": "own.py"}}


def test_a_swept_weight_changes_what_is_learned(lab):
    quick, slow = finish(lab, ON_SIMPLE | {"sweep": {"reward.speed": [0, -2]}}).runs
    assert quick.laps[0].mean_speed_m_s > 2.5 > 1.5 > slow.laps[0].mean_speed_m_s


def test_python_can_say_what_the_weights_say(local, tmp_path):
    same = written(tmp_path, "return step.progress + -2.0 * step.error * step.error")
    assert finish(local, same).runs[0].policy_sha256 == finish(local, {}).runs[0].policy_sha256


def test_a_python_reward_changes_what_is_learned(local, tmp_path):
    (run,) = finish(local, ON_SIMPLE | written(tmp_path, "return math.exp(-step.speed) - step.error**2")).runs
    assert run.laps[0].completed and run.laps[0].mean_speed_m_s < 1.5


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("return 1 / (0 * step.speed)", "own.py, line 3, raised ZeroDivisionError"),
        ("return math.inf", "own.py returned inf"),
        ("return (1.0, 2.0)[int(step.speed)]", "line 3, raised IndexError"),
        (
            "if step.speed > 2: raise ValueError('too quick')\n    return 0.0",
            "ValueError: too quick.*speed=3,",
        ),
    ],
)
@pytest.mark.parametrize("kind", ["q_learning", "es"])
def test_a_faulty_reward_fails_at_once_with_its_error_and_inputs(local, tmp_path, body, reason, kind):
    (run,) = finish(local, written(tmp_path, body) | {"steps": 10**12, "agent": {"kind": kind}}).runs
    assert run.state == "failed"
    assert re.search(reason, run.error)


def test_a_reward_that_exits_fails_only_its_run(lab, redline, tmp_path, monkeypatch):
    file = redline.file({"reward": {"python": "leaves.py"}})
    redline.file("import sys\nsys.exit(0)\n", "leaves.py")
    for command in ("run", "validate"):
        assert "leaves.py, line 2, called exit(0)" in redline(command, file, status=2)
    monkeypatch.setenv("REDLINE_REWARDS", str(tmp_path))
    failed, other = finish(lab, {"steps": 100, "sweep": {"reward.python": ["leaves", None]}}, jobs=1).runs
    assert (failed.state, other.state) == ("failed", "succeeded")
    assert "leaves.py" in failed.error


def test_a_rewards_prints_go_to_standard_error(redline):
    redline.file("print('loading')\ndef reward(step):\n    print('stepping')\n    return 1.0\n", "talks.py")
    out, err = redline.start(
        "run", redline.file({"reward": {"python": "talks.py"}, "steps": 3}), "--json"
    ).communicate()
    assert json.loads(out)["state"] == "succeeded"
    assert "loading" in err and "stepping" in err


def test_the_command_refuses_a_reward_that_does_not_compile(redline):
    file = redline.file(written(redline.folder, "return step.colour"))
    for command in ("run", "validate"):
        assert "colour" in redline(command, file, status=2)
    assert redline.json("list") == []


def test_a_server_runs_only_what_its_operator_offers(lab, tmp_path, monkeypatch):
    body = written(tmp_path, "return step.progress") | {"steps": 1000}
    with pytest.raises(FieldError, match="no rewards folder"):
        lab.submit(body)
    monkeypatch.setenv("REDLINE_REWARDS", str(tmp_path))
    for name in (str(tmp_path / "own.py"), "../own.py", "def reward(step): return 1"):
        with pytest.raises(FieldError, match="plain name"):
            lab.submit({"reward": {"python": name}})
    assert finish(lab, body).state == "succeeded"
