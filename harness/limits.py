"""An input just past each limit that docs/limits.md states, and words that its refusal must hold."""

import io
import json
import shutil
import subprocess

import numpy as np
from PIL import Image

from harness.command import REDLINE, missing
from harness.inputs import SHAPES, outline_csv, thesis_pickle

MEMORY_CAP = 2**30


def _generated(count):
    return [f"generated-{seed}" for seed in range(count)]


EXPERIMENTS = {
    "runs": ({"sweep": {"seed": list(range(10_001))}}, "the limit is 10,000"),
    "runs, by far": ({"sweep": {key: list(range(1, 999)) for key in ("seed", "steps", "seconds")}}, "10,000"),
    "steps": ({"steps": 10**12 + 1}, "steps: should be less"),
    "rows": ({"perception": {"rows": list(range(2, 11))}}, "at most 8"),
    "lowest row": ({"perception": {"rows": [240]}}, "239"),
    "actions": ({"actions": [[1, 0]] * 65}, "at most 64"),
    "speed": ({"actions": [[21, 0]]}, "at most 20 m/s"),
    "turn": ({"actions": [[1, 11]]}, "at most 10 rad/s"),
    "evaluation tracks": ({"evaluate": {"tracks": _generated(257)}}, "at most 256"),
    "laps": ({"evaluate": {"laps": 101}}, "equal to 100"),
    "attempts": ({"evaluate": {"attempts": 11}}, "equal to 10"),
    "training tracks": ({"track": _generated(65)}, "at most 64"),
    "tracks in all": ({"sweep": {"track": _generated(257)}}, "more than 256"),
    "frame width": ({"perception": {"kind": "pixels", "width": 161}}, "equal to 160"),
    "history": ({"perception": {"kind": "pixels", "history": 9}}, "equal to 8"),
    "experience": ({"agent": {"kind": "dqn", "replay": 10**9}}, "the limit is 1,200 MB"),
    "tables": ({"task": "chefs_hat", "opponents": ["random"] * 17}, "at most 16"),
    "matches": ({"task": "chefs_hat", "evaluate": {"matches": 10**6 + 1}}, "equal to 1000000"),
    "games": ({"task": "chefs_hat", "games": 10**6 + 1}, "equal to 1000000"),
}


def _blank_png(side):
    file = io.BytesIO()
    Image.new("1", (side, side)).save(file, "PNG")
    return file.getvalue()


def past_the_limits():
    """By name: what the input is, its bytes or else its size, and the words."""
    ring = 16_100 * np.exp(2j * np.pi * np.arange(100_000) / 100_000)
    experiments = {
        name: ("experiment", json.dumps(body).encode(), words) for name, (body, words) in EXPERIMENTS.items()
    }
    return experiments | {
        "experiment size": ("experiment", 10**10, "256 KiB"),
        "track size": ("track", 10**10, "16,384 KiB"),
        "track length": ("track", outline_csv(ring).encode(), "the limit is 100 km"),
        "near walls": ("track", outline_csv(SHAPES["circle"], 0.1).encode(), "too narrow"),
        "far walls": ("track", outline_csv(SHAPES["circle"], 51).encode(), "at most 50 m"),
        "frame size": ("frame", 10**10, "16,384 KiB"),
        "frame pixels": ("frame", _blank_png(9000), "16,000,000 pixels"),
        "Q-table size": ("table", 10**10, "16,384 KiB"),
        "Q-table values": ("table", thesis_pickle(500_000, rows=5), "50,000 values"),
        "match record": ("matches", 10**10, "4,096 KiB"),
    }


_COMMANDS = {
    "experiment": ("run",),
    "track": ("track", "import", "--name", "own"),
    "frame": ("perceive",),
    "table": ("policy", "import", "--rows", "10,30,60,110,200", "--actions", "simple"),
    "matches": ("replay",),
}


def command_for(redline, kind, content):
    with (redline.folder / "input").open("wb") as file:
        file.truncate(content) if isinstance(content, int) else file.write(content)
    return (*_COMMANDS[kind], "input")


def refusal(redline, arguments):
    """The message of a command that runs under a memory cap."""

    # OpenBLAS reserves memory for each core.
    done = capped(redline, f"--data={MEMORY_CAP}", *arguments, OPENBLAS_NUM_THREADS="2")
    assert done.returncode == 2, done.stderr
    return done.stderr


def capped(redline, limit, *arguments, **variables):
    if not shutil.which("prlimit"):
        missing("prlimit, from util-linux, is not installed")
    command, env = ["prlimit", limit, REDLINE, *arguments], redline.env | variables
    return subprocess.run(command, env=env, cwd=redline.folder, capture_output=True, text=True)
