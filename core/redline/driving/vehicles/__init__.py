"""A file for each model of motion."""
