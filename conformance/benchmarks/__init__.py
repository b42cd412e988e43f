"""Timings, which are never tests. docs/figures.md has the commands and the results."""
