"""One visit to the table, under any strategy."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import rollbook
from rollbook.experiments.craps_table.dealer import move_puck, roll
from rollbook.experiments.craps_table.layout import TABLE, Table, odds_multiples

NO_GOAL = 1 << 62
MOST_WAGERED = 10**16  # below this, no one roll can overflow 64 bits


class Visit(NamedTuple):
    net: int
    wagered: int
    rolls: int
    lowest: int
    highest: int
    longest_hand: int
    ahead: bool
    broke: bool


def visit_with(strategy: Callable[[rollbook.Stream, Table, Any], None]) -> Callable[..., Visit]:
    """The function that plays a visit, with `strategy(dice, table, setting)` before each roll."""

    def visit(
        dice: rollbook.Stream,
        bankroll: int = 1000,
        unit: int = 10,
        odds: str = "none",
        shooters: int = 10,
        goal: int | None = None,
        field_12_pays: int = 2,
        least: int | None = None,
        setting: Any = 0,
    ) -> Visit:
        seat = take_seat(bankroll, unit, odds, field_12_pays)
        table = seat[0]
        target, needed = (NO_GOAL if goal is None else goal), (unit if least is None else least)
        start = lowest = highest = table.bankroll
        longest, has_stopped = 0, False
        while True:
            if not has_stopped and table.bankroll >= target:
                dice.note("The goal of {} is reached: no more bets.", target)
                has_stopped = True
            if not (has_stopped or table.shooter > shooters or table.bankroll < needed):
                strategy(dice, table, setting)
            elif table.rack == table.bankroll:  # else bets are open, and are played out
                break
            roll(dice, table)
            lowest, highest = min(lowest, table.bankroll), max(highest, table.bankroll)
            longest = max(longest, table.hand)
            move_puck(dice, table)
            if table.wagered > MOST_WAGERED:
                raise OverflowError("a visit can wager 10**16 at most")
        return leave(dice, seat, needed, start, lowest, highest, longest)

    visit.__wrapped__ = strategy  # type: ignore[attr-defined]  # so that fingerprints follow it
    return visit


def take_seat(bankroll: int, unit: int, odds: str, field_12_pays: int) -> Any:
    """An array of one `Table`."""
    if not (0 < bankroll <= MOST_WAGERED and unit > 0):
        raise ValueError("bankroll is from 1 to 10**16, and unit is at least 1")
    if bankroll != int(bankroll) or unit != int(unit):
        raise ValueError("bankroll and unit are whole amounts")
    if field_12_pays != 2 and field_12_pays != 3:
        raise ValueError("field_12_pays is 2 or 3")
    seat = np.zeros(1, TABLE)
    table = seat[0]
    table.bankroll = table.rack = bankroll
    table.unit, table.field_12_pays, table.shooter = unit, field_12_pays, 1
    for step, multiple in enumerate(odds_multiples(odds)):
        table.odds[4 + step] = table.odds[10 - step] = multiple
    return seat


def leave(
    dice: rollbook.Stream, seat: Any, least: int, start: int, low: int, high: int, longest: int
) -> Visit:
    """It takes the array: numba frees one after its last use, even if a record points into it."""
    table = seat[0]
    net, broke = int(table.bankroll - start), bool(table.bankroll < least)
    if broke:
        dice.note("Leaves broke: {} does not cover a bet of {}.", table.bankroll, least)
    else:
        dice.note("Leaves with {}.", table.bankroll)
    wagered, rolls = int(table.wagered), int(table.rolls)
    return Visit(net, wagered, rolls, int(low), int(high), int(longest), net > 0, broke)
