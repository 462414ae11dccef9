"""REST and the web pages."""
