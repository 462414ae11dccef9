"""`make bench` prints one table. `make bench BENCH="training study"` runs those groups alone."""

import importlib
import sys

from benchmarks.speed.rows import print_table

GROUPS = ("study", "training", "environments", "cards", "gazebo", "features")

print_table(
    row
    for group in sys.argv[1:] or GROUPS
    for row in importlib.import_module(f"benchmarks.speed.{group}").measure()
)
