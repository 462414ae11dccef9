"""Redline's library: experiment specs, tracks, the fast simulator, vision and laps."""
