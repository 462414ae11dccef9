"""`make results` prints how well the agents drive, play and explain. `BENCH=study` runs one group."""

import importlib
import sys

GROUPS = ("study", "agents", "baselines", "gazebo", "gazebo_stack", "stopping", "cards")

print("| Measurement | Redline | Reference | Ratio |\n|---|---|---|---|")
for group in sys.argv[1:] or GROUPS:
    for row in importlib.import_module(f"benchmarks.quality.{group}").measure():
        print(f"| {' | '.join([*row, '', ''][:4])} |", flush=True)
