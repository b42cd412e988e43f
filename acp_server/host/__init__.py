"""Processes, files and stores on this machine."""
