"""The machine and the process that Redline runs in."""
