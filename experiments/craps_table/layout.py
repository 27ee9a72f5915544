"""The bets on offer, what they pay, and the state of the table."""

import enum
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

POINTS = (4, 5, 6, 8, 9, 10)
# numba compiles a helper again for each Python constant that it is given, but not for NumPy's.
NO_NUMBER: Any = np.int64(0)
Odds = Literal["none", "1x", "2x", "3x", "3-4-5x"]


class Bet(enum.IntEnum):
    PASS = 0
    DONT_PASS = 1
    COME = 2
    DONT_COME = 3
    PASS_ODDS = 4
    DONT_PASS_ODDS = 5
    COME_ODDS = 6
    DONT_COME_ODDS = 7
    PLACE = 8
    FIELD = 9
    HARD = 10


class Spot(NamedTuple):
    """Where a bet lies, as `replay` names it."""

    kind: Bet
    number: int

    def __str__(self) -> str:
        name = self.kind.name.lower().replace("dont", "don't").replace("_", " ")
        return f"{name} {self.number}" if self.number else name


def _payouts() -> NDArray[np.int64]:
    true_odds = {4: (2, 1), 5: (3, 2), 6: (6, 5), 8: (6, 5), 9: (3, 2), 10: (2, 1)}
    laid = {number: (lot, win) for number, (win, lot) in true_odds.items()}
    even = dict.fromkeys((0, *POINTS), (1, 1))
    offered = {
        **dict.fromkeys((Bet.PASS, Bet.DONT_PASS, Bet.COME, Bet.DONT_COME), even),
        **dict.fromkeys((Bet.PASS_ODDS, Bet.COME_ODDS), true_odds),
        **dict.fromkeys((Bet.DONT_PASS_ODDS, Bet.DONT_COME_ODDS), laid),
        Bet.PLACE: {4: (9, 5), 5: (7, 5), 6: (7, 6), 8: (7, 6), 9: (7, 5), 10: (9, 5)},
        Bet.FIELD: {0: (1, 1)},
        Bet.HARD: {4: (7, 1), 6: (9, 1), 8: (9, 1), 10: (7, 1)},
    }
    payouts = np.zeros((2, len(Bet), 13), np.int64)
    for kind, numbers in offered.items():
        for number, payout in numbers.items():
            payouts[:, kind, number] = payout
    return payouts


# A bet pays WIN[kind, number] for each LOT[kind, number] staked; 0 where there is no such bet.
# Stakes are whole lots, so no payout is ever rounded.
WIN, LOT = _payouts()


class Table(Protocol):
    """One player's view of the table. A strategy reads it, and writes only to `memo`."""

    unit: int
    bankroll: int  # all of the player's money, bets included
    rack: int  # the part of it that is not in a bet
    point: int  # 0 before a come-out roll
    last_roll: int  # 0 before the first
    shooter: int  # from 1
    hand: int  # this shooter's rolls so far
    rolls: int
    wagered: int  # the stakes of the bets decided so far
    field_12_pays: int
    odds: NDArray[np.int64]  # by number: the multiple of a line bet that `bet_odds` puts behind it
    bets: NDArray[np.int64]  # by kind and number; a line bet is on 0 until it has a point
    staked: NDArray[np.int64]  # by kind: the sum of its bets
    memo: NDArray[np.int64]  # whatever the strategy wants to remember; zeros at first


_SHAPES = {"odds": (13,), "bets": LOT.shape, "staked": (len(Bet),), "memo": (16,)}

# A record has named fields both in Python and in numba, which passes it as a bare pointer.
TABLE = np.dtype(
    (np.record, [(name, np.int64, _SHAPES.get(name, ())) for name in Table.__annotations__])
)


def proper(kind: Bet, number: int, amount: int) -> int:
    """`amount`, rounded up to a stake that the table can pay exactly."""
    lot = int(LOT[kind, number])
    return amount if lot == 1 else (amount + lot - 1) // lot * lot


def odds_on(line: Bet) -> Bet:
    if line == Bet.PASS:
        return Bet.PASS_ODDS
    if line == Bet.DONT_PASS:
        return Bet.DONT_PASS_ODDS
    if line == Bet.COME:
        return Bet.COME_ODDS
    if line == Bet.DONT_COME:
        return Bet.DONT_COME_ODDS
    raise ValueError("odds go behind Bet.PASS, Bet.DONT_PASS, Bet.COME or Bet.DONT_COME")


def odds_multiples(odds: str) -> tuple[int, int, int]:
    """On 4 and 10, on 5 and 9, and on 6 and 8."""
    if odds == "none":
        return 0, 0, 0
    if odds == "1x":
        return 1, 1, 1
    if odds == "2x":
        return 2, 2, 2
    if odds == "3x":
        return 3, 3, 3
    if odds == "3-4-5x":
        return 3, 4, 5
    raise ValueError("odds is one of none, 1x, 2x, 3x, 3-4-5x")


def full_odds(line: Bet, number: int, amount: int) -> int:
    """The stake that takes `amount` in odds or, behind a don't bet, lays enough to win it."""
    taken = proper(Bet.PASS_ODDS, number, amount)
    if line == Bet.PASS or line == Bet.COME:
        return taken
    return int(taken // LOT[Bet.PASS_ODDS, number] * WIN[Bet.PASS_ODDS, number])
