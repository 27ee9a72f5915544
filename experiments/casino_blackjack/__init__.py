"""Importing each part declares it on the experiment."""

from rollbook.experiments.casino_blackjack import tables
from rollbook.experiments.casino_blackjack.rules import casino_blackjack

__all__ = ["casino_blackjack", "tables"]
