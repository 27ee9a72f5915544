"""Rounds to and from files."""
