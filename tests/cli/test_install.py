import json
import os
import subprocess
import sys

import pytest

from tests.support import ROOT


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs(tmp_path, source):
    pip = [sys.executable, "-m", "pip", "--quiet"]
    alone = ["--no-deps", "--no-build-isolation", "--no-index"]
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        subprocess.run([*pip, "wheel", *alone, "-w", tmp_path, ROOT], check=True)
        (package,) = tmp_path.glob("*.whl")
    elif not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    target = tmp_path / "site"
    subprocess.run([*pip, "install", *alone, "--target", target, package], check=True)
    (tmp_path / "empty.json").write_text("{}")
    env = os.environ | {"PYTHONPATH": str(target), "REDLINE_HOME": str(tmp_path)}

    def output(*command):
        return subprocess.check_output(command, env=env, cwd=tmp_path, text=True)

    assert output(sys.executable, "-c", "import redline; print(redline.__file__)").startswith(str(target))
    (run,) = json.loads(output(target / "bin" / "redline", "run", "empty.json", "--json"))["runs"]
    assert [lap["completed"] for lap in run["laps"]] == [True, True]
