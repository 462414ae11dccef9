"""What every task and agent has in common."""
