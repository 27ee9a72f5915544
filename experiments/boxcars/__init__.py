"""Importing each part declares it on the experiment."""

from rollbook.experiments.boxcars import kernel, plots, tables
from rollbook.experiments.boxcars.rules import boxcars

__all__ = ["boxcars", "kernel", "plots", "tables"]
