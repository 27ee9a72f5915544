"""Importing each part declares it on the experiment. The other names serve a user's strategy."""

from rollbook.experiments.craps_table.betting import bet, bet_odds, take_down
from rollbook.experiments.craps_table.layout import Bet, Odds, Table
from rollbook.experiments.craps_table.rules import craps_table
from rollbook.experiments.craps_table.tables import add_tables
from rollbook.experiments.craps_table.visit import Visit, visit_with

__all__ = [
    "Bet",
    "Odds",
    "Table",
    "Visit",
    "add_tables",
    "bet",
    "bet_odds",
    "craps_table",
    "take_down",
    "visit_with",
]
