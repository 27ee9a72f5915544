"""Importing each part declares it on the experiment."""

from rollbook.experiments.bankroll import kernel, plots, tables
from rollbook.experiments.bankroll.rules import bankroll

__all__ = ["bankroll", "kernel", "plots", "tables"]
