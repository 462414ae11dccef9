"""Circuits: their geometry, the built-in ones, and track files."""

CIRCUITS = ("simple", "nurburgring", "montreal")
DEFAULT_STRIPE_M = 0.11
