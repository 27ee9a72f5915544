"""The shoe, and the Hi-Lo count of what has been seen of it.

Nothing is shuffled: each card is picked at random from those that are left, which comes to the
same. A shoe is a few integers, because compiled code that passes an array from function to
function spends most of its time counting references.
"""

from typing import NamedTuple

import rollbook
from rollbook.experiments.casino_blackjack.hands import ACE

MOST_DECKS = 8

# Five fields of ten bits in an integer. Nine bits hold the 416 cards of the largest shoe, and the
# tenth lets one subtraction compare all five.
_ONES = sum(1 << 10 * field for field in range(5))
_TENTHS = _ONES << 9
_DECK_LOW = sum(cards << 10 * field for field, cards in enumerate((4, 8, 12, 16, 20)))
_DECK_HIGH = sum(cards << 10 * field for field, cards in enumerate((24, 28, 32, 36, 52)))


class Pile(NamedTuple):
    """Cards in order of value. Each field holds how many there are of its value or less."""

    low: int  # ace to 5
    high: int  # 6 to 10


class Shoe(NamedTuple):
    left: Pile
    discards: Pile
    dealt: int
    running_count: int


def fresh_shoe(decks: int) -> Shoe:
    return Shoe(Pile(decks * _DECK_LOW, decks * _DECK_HIGH), Pile(0, 0), 0, 0)


def draw(cards: rollbook.Stream, shoe: Shoe) -> tuple[int, Shoe]:
    """The next card, face down."""
    left = shoe.left
    if size(left) == 0:
        cards.note("The shoe is empty. The discards are shuffled to finish the deal.")
        left = shoe.discards
    card, left = remove(left, cards.integers(size(left)))
    return card, Shoe(left, shoe.discards, shoe.dealt + 1, shoe.running_count)


def show(shoe: Shoe, card: int) -> Shoe:
    """Turn a card face up, which is when the player can count it."""
    hi_lo = int((card >= 2) & (card <= 6)) - int((card == ACE) | (card == 10))
    return Shoe(shoe.left, shoe.discards, shoe.dealt, shoe.running_count + hi_lo)


def clear_table(shoe: Shoe, decks: int) -> Shoe:
    discards = Pile(decks * _DECK_LOW - shoe.left.low, decks * _DECK_HIGH - shoe.left.high)
    return Shoe(shoe.left, discards, shoe.dealt, shoe.running_count)


def true_count(shoe: Shoe) -> int:
    """The running count for each deck that is left, rounded down."""
    return 52 * shoe.running_count // size(shoe.left)


def size(pile: Pile) -> int:
    return pile.high >> 40


def remove(pile: Pile, place: int) -> tuple[int, Pile]:
    """The card at `place`, counting from 0, and the pile without it."""
    places = place * _ONES | _TENTHS
    # 1 in the field of each value that is lower than the card's
    low, high = (places - pile.low) >> 9 & _ONES, (places - pile.high) >> 9 & _ONES
    lower_values = (low + high) % 1023  # adds up the fields, as % 9 adds up decimal digits
    return ACE + lower_values, Pile(pile.low + low - _ONES, pile.high + high - _ONES)
