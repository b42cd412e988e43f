"""Drives the installed `musepi` command from outside, and imports none of its code."""
