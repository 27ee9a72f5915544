"""A strategy chart: an entry for each hand of the player's and each card that the dealer shows."""

import enum
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rollbook.experiments.casino_blackjack.hands import ACE, Hand, is_pair, is_soft, total

Chart = Mapping[str, Sequence[str]]  # by row, the entries against each of UP_CARDS


class Move(enum.IntEnum):
    hit = 0
    stand = 1
    double = 2
    split = 3
    surrender = 4


# What an entry asks for, then what it settles for. Ph, Pd and Ps split only at a table that allows
# doubling after a split.
ENTRIES = {
    "H": (Move.hit, Move.hit),
    "S": (Move.stand, Move.stand),
    "D": (Move.double, Move.hit),
    "Ds": (Move.double, Move.stand),
    "P": (Move.split, Move.split),
    "Ph": (Move.split, Move.hit),
    "Pd": (Move.split, Move.double),
    "Ps": (Move.split, Move.stand),
    "R": (Move.surrender, Move.hit),
    "Rs": (Move.surrender, Move.stand),
    "Rp": (Move.surrender, Move.split),
}
UP_CARDS = (2, 3, 4, 5, 6, 7, 8, 9, 10, ACE)

_SOFT, _PAIR = 10, 31  # added to a soft total or a paired card, they give its row


def card_name(card: int) -> str:
    return "A" if card == ACE else str(card)


ROWS = (
    {f"hard {value}": value for value in range(4, 22)}
    | {f"soft {value}": _SOFT + value for value in range(12, 22)}
    | {f"pair {card_name(card)}": _PAIR + card for card in UP_CARDS}
)


def as_moves(chart: Chart, double_after_split: bool) -> NDArray[np.uint8]:
    """`result[row, up card]` is the move that is wanted, then the one to make if it is barred."""
    moves = np.zeros((max(ROWS.values()) + 1, 11, 2), np.uint8)
    for name, row in ROWS.items():
        for up, entry in zip(UP_CARDS, chart[name], strict=True):
            wanted, otherwise = ENTRIES[entry]
            if wanted == Move.split and not double_after_split:
                wanted = otherwise
            if wanted == Move.split or (wanted == Move.double and otherwise == Move.double):
                otherwise = Move.hit
            moves[row, up] = wanted, otherwise
    return moves


def choose(
    moves: Any, hand: Hand, up: int, may_double: bool, may_split: bool, may_surrender: bool
) -> int:
    """The chart's `Move`, of those that are allowed. A pair that may not split is its total."""
    row = total(hand) + _SOFT * is_soft(hand)
    if is_pair(hand):
        pair = _PAIR + hand.last
        splits = moves[pair, up, 0] == Move.split.value or moves[pair, up, 1] == Move.split.value
        if may_split or not splits:
            row = pair
    wanted = moves[row, up, 0]
    is_barred = ((wanted == Move.double.value) & (not may_double)) | (
        (wanted == Move.surrender.value) & (not may_surrender)
    )
    return int(moves[row, up, int(is_barred)])
