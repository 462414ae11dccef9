"""`make bench` prints one table. `make bench BENCH="training study"` runs those groups alone."""

import importlib
import sys

GROUPS = (
    "training",
    "study",
    "server",
    "gazebo",
    "gazebo_stack",
    "environments",
    "agents",
    "cards",
    "features",
)

print("| Measurement | Redline | Baseline | Ratio |\n|---|---|---|---|")
for group in sys.argv[1:] or GROUPS:
    for row in importlib.import_module(f"benchmarks.{group}").measure():
        print(f"| {' | '.join([*row, '', ''][:4])} |", flush=True)
