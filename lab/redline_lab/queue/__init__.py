"""The queue of runs: who may execute which, waking workers, and recovering from silent ones."""
