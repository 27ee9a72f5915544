"""A craps strategy of your own: the pass line, and a 6 and an 8 that are pressed as they win.

rollbook run examples/own_craps_strategy.py:press_6_8 presses=0,2,5 --paired --rounds 1e6
"""

from typing import Annotated

import rollbook
from rollbook.experiments.craps_table import (
    Bet,
    Odds,
    Table,
    Visit,
    add_tables,
    bet,
    bet_odds,
    visit_with,
)


def press(dice: rollbook.Stream, table: Table, presses: int) -> None:
    """Called before every roll. `table.memo[n]` counts this shooter's place bets on n."""
    if table.hand == 0:
        table.memo[6] = table.memo[8] = 0
    if table.point == 0:
        bet(dice, table, Bet.PASS, 0, table.unit)
        return
    bet_odds(dice, table, Bet.PASS)
    for number in (6, 8):
        if table.bets[Bet.PLACE, number] == 0:  # not yet placed, or it has just won
            bet(dice, table, Bet.PLACE, number, table.unit * (1 + min(table.memo[number], presses)))
            if table.bets[Bet.PLACE, number]:
                table.memo[number] += 1


visit = visit_with(press)


@add_tables
@rollbook.experiment(compile=True, covariances=[("net", "wagered")])
def press_6_8(
    dice: rollbook.Stream,
    presses: Annotated[int, rollbook.Between(0)] = 2,
    bankroll: Annotated[int, rollbook.Between(12)] = 1000,
    odds: Odds = "none",
) -> Visit:
    """Each win on the 6 or the 8 adds a unit to that bet, up to `presses` times a shooter."""
    return visit(dice, bankroll=bankroll, unit=12, odds=odds, setting=presses)
