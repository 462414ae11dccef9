"""The driving task: its spec, simulator, laps and environments."""
