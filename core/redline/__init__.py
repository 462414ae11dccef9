"""Redline's library: experiment specs, tracks, the fast simulator, vision, laps and environments."""

import gymnasium

# The makers are named and not imported, since they may open the store or lease Gazebo.
gymnasium.register(
    "redline/LineFollow-v0",
    entry_point="redline.driving.make:make_env",
    vector_entry_point="redline.driving.make:make_vector_env",
)
