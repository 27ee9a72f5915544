"""A visit to the craps table, under one of the named strategies."""

from typing import Annotated, Any, Literal

import rollbook
from rollbook.experiments.craps_table import law
from rollbook.experiments.craps_table.layout import Odds
from rollbook.experiments.craps_table.strategies import (
    Strategy,
    number_of,
    play_named,
    smallest_bet,
)
from rollbook.experiments.craps_table.tables import add_tables
from rollbook.experiments.craps_table.visit import NO_GOAL, Visit, visit_with

Money = Annotated[int, rollbook.Between(1, 10**12)]

visit = visit_with(play_named)


@add_tables
@rollbook.experiment(compile=True, version=1, name="craps-table", covariances=[("net", "wagered")])
def craps_table(
    dice: rollbook.Stream,
    bankroll: Money = 1000,
    unit: Annotated[int, rollbook.Between(1, 10**9)] = 10,
    strategy: Strategy = "pass",
    odds: Odds = "none",
    shooters: Annotated[int, rollbook.Between(1, 100_000)] = 10,
    goal: Money | None = None,
    field_12_pays: Literal[2, 3] = 2,
) -> Visit:
    """One visit to a craps table: bet until the shooters, the goal or the money say stop."""
    chosen = number_of(strategy)
    least = smallest_bet(chosen, unit)
    target = NO_GOAL if goal is None else goal  # one type, so that `visit` is compiled once
    return visit(dice, bankroll, unit, odds, shooters, target, field_12_pays, least, chosen)


@craps_table.check
def can_be_played(bankroll: int, unit: int, strategy: str, goal: int | None, **_: Any) -> None:
    least = smallest_bet(number_of(strategy), unit)
    if bankroll < least:
        raise ValueError(
            f"bankroll={bankroll} does not cover the first bet of {strategy}, which is {least}. "
            "Bring more, or lower the unit."
        )
    if goal is not None and goal <= bankroll:
        raise ValueError(
            f"goal={goal} is the bankroll to stop at, so it must be above bankroll={bankroll}. "
            f"To stop {goal} ahead, write goal={bankroll + goal}."
        )


craps_table.exact(law.exact_means)
craps_table.possible(
    **dict.fromkeys(("wagered", "rolls", "lowest", "highest", "longest_hand"), rollbook.Between(0))
)
