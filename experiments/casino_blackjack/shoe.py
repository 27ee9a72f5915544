"""The shoe, and the Hi-Lo count of what has been seen of it.

A shoe is one array, since compiled code pays for each array that it passes around: three counters,
then the cards. Dealt cards gather at the front, so only the cards that are used get shuffled.
"""

from typing import Any

import numpy as np

import rollbook

MOST_DECKS = 8
DEALT, DISCARDS, COUNT, TOP = range(4)

_FRESH = np.array([0] * TOP + [*range(1, 14)] * 4 * MOST_DECKS, np.int16)  # ace to king
_HI_LO = np.array([0, -1, 1, 1, 1, 1, 1, 0, 0, 0, -1])


def fresh_shoe(decks: int) -> Any:
    shoe = np.empty(TOP + 52 * decks, np.int16)
    for place in range(len(shoe)):
        shoe[place] = _FRESH[place]
    return shoe


def draw(cards: rollbook.Stream, shoe: Any) -> int:
    """The next card, face down. Any card that is left is as likely as any other."""
    top, end = TOP + int(shoe[DEALT]), len(shoe)
    if top >= end:
        if top == end:
            cards.note("The shoe is empty. The discards are shuffled to finish the deal.")
        top, end = TOP + top - end, TOP + int(shoe[DISCARDS])
    place = top + cards.integers(end - top)
    rank = int(shoe[place])
    shoe[place] = shoe[top]
    shoe[top] = rank
    shoe[DEALT] += 1
    return min(rank, 10)


def show(shoe: Any, card: int) -> int:
    """Turn a card face up, which is when the player can count it."""
    shoe[COUNT] += _HI_LO[card]
    return card


def clear_table(shoe: Any) -> None:
    shoe[DISCARDS] = shoe[DEALT]


def true_count(shoe: Any) -> int:
    """The running count for each deck that is left, rounded down."""
    return 52 * int(shoe[COUNT]) // (len(shoe) - TOP - int(shoe[DEALT]))
