"""What a hand of cards is worth. An ace is the card 1, and a ten, jack, queen or king is 10."""

from typing import NamedTuple

ACE = 1


class Hand(NamedTuple):
    low: int  # the total with every ace as 1
    has_ace: bool
    size: int
    last: int  # the newest card


NO_CARDS = Hand(0, False, 0, 0)


def with_card(hand: Hand, card: int) -> Hand:
    return Hand(hand.low + card, hand.has_ace | (card == ACE), hand.size + 1, card)


def is_soft(hand: Hand) -> bool:
    """One ace counts 11, unless that busts the hand."""
    return hand.has_ace & (hand.low <= 11)


def total(hand: Hand) -> int:
    return hand.low + 10 * is_soft(hand)


def is_pair(hand: Hand) -> bool:
    return (hand.size == 2) & (hand.low == 2 * hand.last)
