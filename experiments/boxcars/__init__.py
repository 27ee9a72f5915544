"""Importing each part declares it on the experiment."""

from rollbook.experiments.boxcars import kernel, tables
from rollbook.experiments.boxcars.rules import boxcars

__all__ = ["boxcars", "kernel", "tables"]
