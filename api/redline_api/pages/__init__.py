"""The web pages. They are rendered here, and need no other host and no build step."""
