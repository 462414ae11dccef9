"""What drives with a finished policy, and each agent's settings. Learning belongs to the trainer."""
