"""`make strain` treats the stack badly, and stops at a broken promise. `BENCH=limits` runs one part."""

import importlib
import sys

PARTS = ("faults", "disk", "memory", "largest", "limits", "turns", "crowd")

print("| Measurement | Result |\n|---|---|")
for part in sys.argv[1:] or PARTS:
    for row in importlib.import_module(f"benchmarks.strain.{part}").measure():
        print(f"| {' | '.join(row)} |", flush=True)
