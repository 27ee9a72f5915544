"""Importing each part declares it on the experiment."""

from rollbook.experiments.d20 import kernel, plots, tables
from rollbook.experiments.d20.rules import d20

__all__ = ["d20", "kernel", "plots", "tables"]
