"""The named strategies. Each is asked for its bets before every roll."""

from typing import Literal, get_args

import rollbook
from rollbook.experiments.craps_table.betting import bet, bet_odds
from rollbook.experiments.craps_table.layout import NO_NUMBER, Bet, Table, proper

Strategy = Literal[
    "pass", "dont-pass", "three-point-molly", "place-6-8", "iron-cross", "martingale"
]
NAMES = get_args(Strategy)
PASS, DONT_PASS, THREE_POINT_MOLLY, PLACE_6_8, IRON_CROSS, MARTINGALE = range(len(NAMES))

LAST_STAKE, LAST_BANKROLL = 0, 1  # the martingale's places in `table.memo`


def play_line(dice: rollbook.Stream, table: Table, line: Bet, amount: int) -> None:
    if table.point == 0:
        bet(dice, table, line, NO_NUMBER, amount)
    else:
        bet_odds(dice, table, line)


def three_point_molly(dice: rollbook.Stream, table: Table) -> None:
    """The pass line, and come bets until two of them have points, all with odds."""
    play_line(dice, table, Bet.PASS, table.unit)
    bet_odds(dice, table, Bet.COME)
    if table.point and table.staked[Bet.COME] < 2 * table.unit:
        bet(dice, table, Bet.COME, NO_NUMBER, table.unit)


def place_6_8(dice: rollbook.Stream, table: Table) -> None:
    if table.point:
        for number in (6, 8):
            bet(dice, table, Bet.PLACE, number, table.unit)


def iron_cross(dice: rollbook.Stream, table: Table) -> None:
    """While there is a point, every total but 7 wins something."""
    if table.point:
        bet(dice, table, Bet.FIELD, NO_NUMBER, table.unit)
        for number in (5, 6, 8):
            bet(dice, table, Bet.PLACE, number, table.unit)


def martingale(dice: rollbook.Stream, table: Table) -> None:
    """The pass line: twice the last stake after a loss, or all that is left; a unit after a win."""
    memo = table.memo
    if table.point == 0:
        has_lost = table.bankroll < memo[LAST_BANKROLL]
        memo[LAST_STAKE] = min(2 * memo[LAST_STAKE], table.rack) if has_lost else table.unit
        memo[LAST_BANKROLL] = table.bankroll
    play_line(dice, table, Bet.PASS, memo[LAST_STAKE])


def play_named(dice: rollbook.Stream, table: Table, strategy: int) -> None:
    if strategy == PASS:
        play_line(dice, table, Bet.PASS, table.unit)
    elif strategy == DONT_PASS:
        play_line(dice, table, Bet.DONT_PASS, table.unit)
    elif strategy == THREE_POINT_MOLLY:
        three_point_molly(dice, table)
    elif strategy == PLACE_6_8:
        place_6_8(dice, table)
    elif strategy == IRON_CROSS:
        iron_cross(dice, table)
    else:
        martingale(dice, table)


def smallest_bet(strategy: int, unit: int) -> int:
    return proper(Bet.PLACE, 6, unit) if strategy == PLACE_6_8 else unit


def number_of(strategy: str) -> int:
    """Text is slow to compare, so it is looked up once a visit."""
    for number in range(len(NAMES)):
        if NAMES[number] == strategy:
            return number
    raise ValueError("there is no such strategy")
