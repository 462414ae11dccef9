"""What a user can ask of a lab, and its queue."""
