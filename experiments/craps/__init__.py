"""Importing each part declares it on the experiment."""

from rollbook.experiments.craps import kernel, plots, tables
from rollbook.experiments.craps.rules import craps

__all__ = ["craps", "kernel", "plots", "tables"]
