"""The sizes past which Redline refuses an input. `docs/limits.md` lists them for users."""

MAX_ROWS = 8
MAX_ACTIONS = 64
MAX_STEPS = 10**12
MAX_RUNS = 10_000
MAX_EXPERIMENT_BYTES = 256 * 1024
MAX_TRACK_BYTES = 16 * 1024 * 1024
MAX_TRACK_M = 100_000.0
