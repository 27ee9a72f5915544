"""Joining the runs of several files."""
