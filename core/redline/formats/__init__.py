"""Arrays and numbers as bytes and text."""
