"""Blackjack with no choices: each side draws up to a fixed total."""

import enum
from typing import Annotated, Any, NamedTuple

import numpy as np

import rollbook

ACE = 1
CARD_NAMES = ("", "an ace", "a 2", "a 3", "a 4", "a 5", "a 6", "a 7", "an 8", "a 9", "a ten-card")

Total = Annotated[int, rollbook.Between(1, 20)]


class Result(enum.IntEnum):
    dealer = 0
    player = 1
    push = 2


class Blackjack(NamedTuple):
    result: Result
    player_total: int
    dealer_total: int


class Hand(NamedTuple):
    low: int  # with every ace as 1
    has_ace: bool


@rollbook.experiment(compile=True, version=1, sweep={"hit": range(14, 19)})
def blackjack(
    cards: rollbook.Stream,
    hit: Total = 16,
    player_hit: Total | None = None,
    decks: Annotated[int, rollbook.Between(1, 1000)] = 1,
) -> Blackjack:
    """One hand of blackjack from a fresh shoe, each side drawing on `hit` or less."""
    shoe = np.full(11, 4 * decks)  # cards left, by value
    shoe[0], shoe[10] = 0, 16 * decks
    player = dealer = Hand(0, False)
    for _ in range(2):
        player = deal(cards, shoe, player, "player")
        dealer = deal(cards, shoe, dealer, "dealer")
    if total(player) == 21 or total(dealer) == 21:
        cards.note("A two-card 21 ends the round.")
    else:
        while total(player) <= (hit if player_hit is None else player_hit):
            player = deal(cards, shoe, player, "player")
        while total(player) <= 21 and total(dealer) <= hit:
            dealer = deal(cards, shoe, dealer, "dealer")

    mine, theirs = total(player), total(dealer)
    if mine > 21 or mine < theirs <= 21:
        cards.note("The dealer wins, with {} to the player's {}.", theirs, mine)
        return Blackjack(Result.dealer, mine, theirs)
    if mine == theirs:
        cards.note("A push: both have {}.", mine)
        return Blackjack(Result.push, mine, theirs)
    cards.note("The player wins, with {} to the dealer's {}.", mine, theirs)
    return Blackjack(Result.player, mine, theirs)


def total(hand: Hand) -> int:
    """An ace is 11 unless that busts the hand."""
    return hand.low + 10 if hand.has_ace and hand.low <= 11 else hand.low


def deal(cards: rollbook.Stream, shoe: Any, hand: Hand, who: str) -> Hand:
    """Any card left in the shoe is as likely as any other."""
    place = cards.integers(shoe.sum())
    value = ACE
    while place >= shoe[value]:
        place -= shoe[value]
        value += 1
    shoe[value] -= 1
    hand = Hand(hand.low + value, hand.has_ace or value == ACE)
    cards.note("The {} gets {}, and has {}.", who, CARD_NAMES[value], total(hand))
    return hand
