"""The experiment file: its keys, bounds, defaults and sweeps."""
