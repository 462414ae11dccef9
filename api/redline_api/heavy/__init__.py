"""Requests that take long are answered by child processes, so that the API itself only answers."""
