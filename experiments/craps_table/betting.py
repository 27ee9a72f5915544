"""What a player may do between two rolls."""

import rollbook
from rollbook.experiments.craps_table.layout import (
    LOT,
    POINTS,
    Bet,
    Spot,
    Table,
    full_odds,
    odds_on,
    proper,
)


def bet(dice: rollbook.Stream, table: Table, kind: Bet, number: int, amount: int) -> None:
    """Bring a bet up to `amount`, rounded up to a proper size, if the rack covers that.

    `number` is 0 for a line bet and for the field.
    """
    if kind == Bet.PASS or kind == Bet.DONT_PASS:
        if table.point != 0 or number != 0:
            raise ValueError("pass and don't pass are bet on number 0, when table.point is 0")
    elif kind == Bet.COME or kind == Bet.DONT_COME:
        if table.point == 0 or number != 0:
            raise ValueError("come and don't come are bet on number 0, when there is a point")
    elif kind < Bet.PLACE:
        raise ValueError("odds are bet with bet_odds")
    elif not (0 <= number <= 12 and LOT[kind, number]):
        raise ValueError("place a 4, 5, 6, 8, 9 or 10; a hard 4, 6, 8 or 10; the field on number 0")
    if amount < 0 or amount != int(amount):
        raise ValueError("a bet is a whole amount, and not negative")
    held = table.bets[kind, number]
    if held < amount <= held + table.rack:
        more = proper(kind, number, int(amount)) - held
        if more <= table.rack:
            _put_up(dice, table, kind, number, more)


def bet_odds(dice: rollbook.Stream, table: Table, line: Bet) -> None:
    """Back each `line` bet that has a point and no odds yet, as far as the rack allows."""
    kind = odds_on(line)
    if table.odds[4] == 0:
        return
    for number in POINTS:
        flat = table.bets[line, number]
        if flat * (table.bets[kind, number] == 0):
            stake = full_odds(line, number, flat * table.odds[number])
            if stake > table.rack:
                stake = table.rack - table.rack % LOT[kind, number]
            if stake:
                _put_up(dice, table, kind, number, stake)


def take_down(dice: rollbook.Stream, table: Table, kind: Bet, number: int) -> None:
    """Take a bet back undecided. It does not count as wagered."""
    if kind < Bet.PASS_ODDS:
        raise ValueError("a line bet stays until it is decided")
    if not (0 <= number <= 12 and LOT[kind, number]):
        raise ValueError("there is no such bet on that number")
    stake = pick_up(table, kind, number)
    if stake:
        dice.note("Takes down {} from {}.", stake, Spot(kind, number))


def pick_up(table: Table, kind: Bet, number: int) -> int:
    """Move a stake back to the rack."""
    stake = int(table.bets[kind, number])
    table.bets[kind, number] = 0
    table.staked[kind] -= stake
    table.rack += stake
    return stake


def _put_up(dice: rollbook.Stream, table: Table, kind: Bet, number: int, stake: int) -> None:
    table.bets[kind, number] += stake
    table.staked[kind] += stake
    table.rack -= stake
    dice.note("Bets {} on {}.", stake, Spot(kind, number))
