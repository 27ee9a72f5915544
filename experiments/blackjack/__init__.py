"""Importing each part declares it on the experiment."""

from rollbook.experiments.blackjack import kernel, tables
from rollbook.experiments.blackjack.rules import blackjack

__all__ = ["blackjack", "kernel", "tables"]
