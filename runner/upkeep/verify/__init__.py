"""Checking all that a file says about its rounds, and mending what can be played again."""

from rollbook.upkeep.verify.verifying import Checks, verify

__all__ = ["Checks", "verify"]
