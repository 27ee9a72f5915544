"""Importing each part declares it on the experiment."""

from rollbook.experiments.blackjack import kernel, plots, tables
from rollbook.experiments.blackjack.rules import blackjack

__all__ = ["blackjack", "kernel", "plots", "tables"]
