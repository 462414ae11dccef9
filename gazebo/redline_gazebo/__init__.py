"""Worlds for Gazebo, and its server in lock-step."""

# Kept here, so that a client need not import what builds worlds.
RENDERER = "ogre on llvmpipe"
LOAD_SECONDS = 90.0
