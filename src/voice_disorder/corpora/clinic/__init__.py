"""A user's own sheet or folders."""
