"""Holding a command to its approval with bubblewrap, on Linux."""
