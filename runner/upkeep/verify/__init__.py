"""Checking all that a file says about its rounds, and mending what can be played again."""
