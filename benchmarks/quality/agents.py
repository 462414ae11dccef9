"""How well each driver laps with its default settings, and how long it trains."""

import tempfile
from pathlib import Path

from harness.command import Command
from redline.driving.tracks import CIRCUITS

UNSEEN = [f"generated-{seed}" for seed in range(1000, 1020)]
DRIVERS = {
    "Racer, es": {"car": "racer", "sweep": {"seed": [0, 1, 2, 3, 4]}},
    "Racer, ppo": {"car": "racer", "agent": {"kind": "ppo"}},
    "dqn on line points": {"agent": {"kind": "dqn"}},
    "dqn on pixels": {"perception": {"kind": "pixels"}},
    "Q-learning on the laser": {"perception": {"kind": "laser"}},
}


def measure():
    with tempfile.TemporaryDirectory() as folder:
        redline = Command(Path(folder))
        for name, body in DRIVERS.items():
            file = redline.file(body | {"track": "nurburgring", "evaluate": {"tracks": [*CIRCUITS, *UNSEEN]}})
            for run in redline.json("run", file, "--jobs", 1)["runs"]:
                times = " / ".join(
                    f"{lap['seconds']:.1f}" if lap["completed"] else "-" for lap in run["laps"][:3]
                )
                unseen = sum(lap["completed"] for lap in run["laps"][3:])
                yield (
                    f"{name}, seed {run['spec']['seed']}",
                    f"trained {run['train_seconds']:.0f} s; laps {times} s; {unseen} of 20 generated",
                )
