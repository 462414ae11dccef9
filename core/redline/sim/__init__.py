"""The driving task and the fast simulator."""
