"""Q-tables from other tools."""
