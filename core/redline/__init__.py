"""Redline's library: experiment specs, tracks, the fast simulator, vision, laps and environments."""

import gymnasium

# The makers are named and not imported, so that importing Redline stays quick.
gymnasium.register(
    "redline/LineFollow-v0",
    entry_point="redline.driving.make:make_env",
    vector_entry_point="redline.driving.make:make_vector_env",
)
