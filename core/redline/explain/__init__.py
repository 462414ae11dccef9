"""The probability of success behind a decision, for any task and agent."""
