"""Importing each part declares it on the experiment."""

from rollbook.experiments.dice import kernel, plots, tables
from rollbook.experiments.dice.rules import dice

__all__ = ["dice", "kernel", "plots", "tables"]
