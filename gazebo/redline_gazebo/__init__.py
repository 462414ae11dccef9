"""Worlds for Gazebo, and its server in lock-step."""
