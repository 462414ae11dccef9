"""Pilots drive with a finished policy. Learning belongs to the trainer."""
