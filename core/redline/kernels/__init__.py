"""Compiling with numba: the decorators, their cache, records and random numbers."""
