"""What the library must leave alone in a user's process, and its cache of kernels."""

import os
import re
import shutil
import subprocess
import sys

from tests.support import ROOT

SETTINGS = """
import gc, os, sys, jax, matplotlib, numba, cv2
def settings():
    mine = dict(os.environ), list(sys.path), gc.isenabled(), gc.get_threshold(), numba.config.CACHE_DIR
    return *mine, dict(jax.config.values), dict(dict.items(matplotlib.rcParams))
before = settings()
import redline.client, redline.reporting.report, redline.driving.make
import redline_lab.store_lab, redline_ros.client
import redline_trainer.agents.ppo, redline_trainer.agents.dqn, redline_trainer.runner.embedded
assert settings() == before
"""
TURN = """
from redline.driving.setup import build_world, new_simulation
from redline.driving.step import pre_step
from redline.driving.tracks.builtin import builtin_track
from redline.spec.experiment import parse_run
spec = parse_run({"car": "racer"})
sim = new_simulation(spec, build_world(spec, [builtin_track("simple")]), 0)
sim.state.episode.ending, sim.state.command = 0, (0, 10)
pre_step(sim)
print(sim.state.car.w, len(pre_step.dispatcher.stats.cache_hits))
"""


def python(script, **variables):
    env = {name: value for name, value in os.environ.items() if not name.startswith(("JAX_", "XLA_"))}
    return subprocess.check_output(
        [sys.executable, "-B", "-c", script], env=env | variables, text=True
    ).split()


def test_importing_changes_no_setting():
    assert python(SETTINGS) == []


def test_only_entry_points_touch_the_collector():
    sources = [path for path in ROOT.glob("*/redline*/**/*.py") if not path.parts[-3].startswith(".")]
    touching = {path.name for path in sources if re.search(r"gc\.(disable|set_threshold)", path.read_text())}
    assert touching == {"main.py", "process.py"}


def test_a_changed_constant_recompiles_the_kernels_that_use_it(tmp_path):
    shutil.copytree(ROOT / "core/redline", tmp_path / "redline")
    where = {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    assert [python(TURN, **where) for _ in range(2)] == [["4.0", "0"], ["4.0", "1"]]
    # The kernel imports the second file, and meets the first only through its argument's type.
    for name, old, new in (
        ("vehicles/racer.py", "_TOP_TURN = 4.0", "_TOP_TURN = 7.0"),
        ("tracks/track.py", "SPACING_M = 0.25", "SPACING_M = 0.2"),
    ):
        file = tmp_path / "redline/driving" / name
        file.write_text(file.read_text().replace(old, new))
        assert python(TURN, **where) == ["7.0", "0"]


def test_kernels_run_where_nothing_can_be_cached(tmp_path):
    # A file in the way stops even root.
    (tmp_path / "file").touch()
    assert python(TURN, NUMBA_CACHE_DIR=str(tmp_path / "file/cache")) == ["4.0", "0"]


def test_the_command_leaves_a_shared_gpus_memory_to_others():
    script = (
        "import os, redline_cli.main as m; m._options(); print(os.environ['XLA_PYTHON_CLIENT_PREALLOCATE'])"
    )
    assert python(script) == ["false"]
