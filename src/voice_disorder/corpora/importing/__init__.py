"""A user's own sheet or folder, read into a manifest. Nothing outside interprets a name."""
