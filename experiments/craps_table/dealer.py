"""One roll, and what it does to every bet."""

import numpy as np

import rollbook
from rollbook.experiments.craps_table.betting import pick_up
from rollbook.experiments.craps_table.layout import (
    LOT,
    NO_NUMBER,
    POINTS,
    WIN,
    Bet,
    Spot,
    Table,
    odds_on,
)

LOSES, PUSHES, WINS = np.array([-1, 0, 1])


def roll(dice: rollbook.Stream, table: Table) -> None:
    one, other = dice.die(6), dice.die(6)
    total = one + other
    if table.point:
        dice.note("Shooter {} rolls {}, with the point at {}.", table.shooter, total, table.point)
    else:
        dice.note("Shooter {} comes out with {}.", table.shooter, total)
    table.rolls += 1
    table.hand += 1
    table.last_roll = total

    for line in (Bet.PASS, Bet.DONT_PASS, Bet.COME, Bet.DONT_COME):
        if table.staked[line]:
            settle_line(dice, table, line, total)
    if table.staked[Bet.PLACE] and table.point:  # off on a come-out roll
        settle_numbers(dice, table, Bet.PLACE, total, WINS)
    if table.staked[Bet.HARD]:
        settle_numbers(dice, table, Bet.HARD, total, WINS if one == other else LOSES)
    if table.staked[Bet.FIELD]:
        decide(dice, table, Bet.FIELD, NO_NUMBER, field_result(total, table.field_12_pays))


def settle_line(dice: rollbook.Stream, table: Table, line: Bet, total: int) -> None:
    """A come bet is a pass bet that starts later, and a don't bet is either one turned round."""
    side = WINS if line == Bet.PASS or line == Bet.COME else LOSES
    if total == 7:
        for number in POINTS:
            if table.bets[line, number]:
                decide_with_odds(dice, table, line, number, -side)
    elif table.bets[line, total]:
        decide_with_odds(dice, table, line, total, side)

    waiting = table.bets[line, 0]
    if not waiting:
        return
    if total == 7 or total == 11:
        decide(dice, table, line, NO_NUMBER, side)
    elif total == 12 and side == LOSES:
        decide(dice, table, line, NO_NUMBER, PUSHES)
    elif total == 2 or total == 3 or total == 12:
        decide(dice, table, line, NO_NUMBER, -side)
    else:
        table.bets[line, 0], table.bets[line, total] = 0, waiting
        dice.note("The {} bet moves to the {}.", Spot(line, 0), total)


def decide_with_odds(
    dice: rollbook.Stream, table: Table, line: Bet, number: int, result: int
) -> None:
    decide(dice, table, line, number, result)
    odds = odds_on(line)
    if table.bets[odds, number]:
        is_off = line == Bet.COME and table.point == 0
        decide(dice, table, odds, number, PUSHES if is_off else result)


def settle_numbers(dice: rollbook.Stream, table: Table, kind: Bet, total: int, result: int) -> None:
    """Place bets and hardways: a 7 takes them all, and any other total decides its own."""
    if total == 7:
        for number in POINTS:
            if table.bets[kind, number]:
                decide(dice, table, kind, number, LOSES)
    elif table.bets[kind, total]:
        decide(dice, table, kind, total, result)


def field_result(total: int, twelve_pays: int) -> int:
    """The gain on a stake of 1."""
    if total == 12:
        return twelve_pays
    if total == 2:
        return 2
    return -1 if 5 <= total <= 8 else 1


def decide(dice: rollbook.Stream, table: Table, kind: Bet, number: int, result: int) -> None:
    """Settle one bet and clear its spot. A result above 1 multiplies the payout."""
    stake, spot = pick_up(table, kind, number), Spot(kind, number)
    gain = stake * result
    if result > 0:
        gain = gain // LOT[kind, number] * WIN[kind, number]
    table.wagered += stake
    table.rack += gain
    table.bankroll += gain
    if result > 0:
        dice.note("Wins {} on {}: the bankroll is {}.", gain, spot, table.bankroll)
    elif result < 0:
        dice.note("Loses {} on {}: the bankroll is {}.", stake, spot, table.bankroll)
    else:
        dice.note("The {} on {} is returned.", stake, spot)


def move_puck(dice: rollbook.Stream, table: Table) -> None:
    total = table.last_roll
    if table.point == 0:
        if total != 7 and 4 <= total <= 10:
            table.point = total
    elif total == table.point:
        table.point = 0
    elif total == 7:
        dice.note("Shooter {} sevens out after {} rolls.", table.shooter, table.hand)
        table.point = table.hand = 0
        table.shooter += 1
