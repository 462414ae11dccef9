"""Pages, explanations, reports, films, imports and rewards, on usual inputs and on much larger ones."""

import resource
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.timing import median_seconds, seconds, whole_command
from redline.reward_files import pin_reward
from redline.spec.experiment import parse_run
from tests.support import REDLINE, ROOT, Command, outline_csv, track_from, trainer_for

MANY_ACTIONS = [[v, w] for v in (1, 1.5, 2, 2.5, 3) for w in (-1.5, -0.7, 0, 0.7, 1.5)]


def wavy_circuit(length_m, points):
    angles = np.linspace(0, 2 * np.pi, points, endpoint=False)
    return outline_csv((length_m / 7 + 12 * np.cos(length_m // 170 * angles)) * np.exp(1j * angles))


def _rate(**keys):
    trainer_for(**keys)[1].train(1)
    return 5e6 / median_seconds(lambda: trainer_for(**keys)[1].train(5_000_000))


def _library():
    usual, own = _rate(), pin_reward(parse_run({"reward": {"python": "rewards/smooth.py"}}), ROOT)
    for name, keys in {
        "a Python reward": own.model_dump(),
        "bands and every weight": {
            "reward": {
                "bands": [{"up_to": 0.2, "reward": 1}],
                "offset": -1,
                "speed": 0.1,
                "steering_change": -0.1,
            }
        },
        "five rows and 25 actions": {"perception": {"rows": [10, 30, 60, 110, 200]}, "actions": MANY_ACTIONS},
    }.items():
        rate = _rate(**keys)
        yield (
            f"Training with {name}",
            f"{rate / 1e6:.1f} M steps/s",
            f"{usual / 1e6:.1f} M by default",
            f"{rate / usual:.2f}",
        )
    for points in (10_000, 100_000):
        text = wavy_circuit(points / 2, points)
        yield (
            f"Library: importing {points:,} points",
            f"{median_seconds(lambda text=text: track_from(text), 3):.2f} s",
        )


def _commands(redline):
    def timed(label, *arguments):
        _, taken, memory = whole_command(redline, *arguments)
        return f"Command: {label}", f"{taken:.1f} s, {memory:.0f} MB"

    study = redline.json("run", ROOT / "examples/study.yaml")["id"]
    run = f"{study}-0"
    for kilometres in (5, 50):
        name = f"{kilometres}km"
        yield timed(
            f"import a {kilometres} km circuit",
            "track",
            "import",
            redline.file(wavy_circuit(1000 * kilometres, 2000 * kilometres), "a.csv"),
            "--name",
            name,
        )
        yield timed(
            f"train on and lap {kilometres} km",
            "run",
            redline.file({"track": name, "evaluate": {"tracks": [name]}}),
        )
    for count in (500, 5000):
        yield timed(
            f"a sweep of {count:,} short runs",
            "run",
            redline.file({"steps": 1000, "evaluate": {"tracks": []}, "sweep": {"seed": list(range(count))}}),
        )
    for steps in (10**8, 10**9):
        yield timed(f"{steps:,} steps", "run", redline.file({"steps": steps}))
    yield timed("list", "list")
    yield timed("evaluate", "evaluate", run, "--track", "montreal")
    yield timed("a first explanation", "explain", run, "--state", 3)
    yield timed("a later explanation", "explain", run, "--state", 4)
    yield timed("the study's report", "report", study)
    redline("video", run, "--track", "simple", "--seconds", 1)
    for name in ("a.mp4", "a.gif"):
        yield timed(f"a 150 s lap as {name[2:].upper()}", "video", run, "--track", "simple", "-o", name)


def _refusals(redline):
    """Each past a stated limit, with 2 GB of address space."""
    huge = redline.folder / "huge.csv"
    with huge.open("wb") as file:
        file.truncate(10**10)
    sweep = redline.file({"sweep": {"seed": list(range(2000)), "steps": list(range(1, 2000))}}, "sweep.json")
    commands = [("run", huge), ("run", sweep), ("track", "import", huge, "--name", "a")]
    commands += [
        ("run", redline.file(body, f"{at}.json"))
        for at, body in enumerate([{"steps": 1e13}, {"agent": {"kind": "dqn", "replay": 1e9}}])
    ]

    def refuse(arguments):
        cap = lambda: resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))  # noqa: E731
        assert (
            subprocess.run(
                [REDLINE, *arguments], env=redline.env, preexec_fn=cap, capture_output=True
            ).returncode
            == 2
        )

    yield (
        "Command: the slowest of five refusals",
        f"{max(seconds(lambda each=each: refuse(each)) for each in commands):.2f} s",
    )


def measure():
    yield from _library()
    with tempfile.TemporaryDirectory() as folder:
        redline = Command(Path(folder))
        yield from _commands(redline)
        yield from _refusals(redline)
