"""What a driver senses."""
