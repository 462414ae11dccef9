"""The services that keep a lab server going."""
