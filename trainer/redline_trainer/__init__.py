"""Agents, and the execution of runs."""
