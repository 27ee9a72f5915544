"""Blackjack for a tile of rounds at once: deal eight cards to every round, then play them."""

from typing import Any

import numpy as np

import rollbook
from rollbook.experiments.blackjack.rules import blackjack
from rollbook.experiments.lanes import below, is_skipped

MOST_CARDS = 4096  # a larger shoe takes more than one draw for a card


@blackjack.kernel
def play_tile(tile: rollbook.Tile, hit: int, player_hit: int | None, decks: int) -> tuple[Any, ...]:
    cards, left = deal_eight(tile, decks)
    dealer_limit = np.uint8(hit)
    player_limit = dealer_limit if player_hit is None else np.uint8(player_hit)
    player, player_soft = two_cards(cards[0], cards[2])
    dealer, dealer_soft = two_cards(cards[1], cards[3])
    playing = (player != 21) & (dealer != 21)
    for number in range(4, 8):
        card = cards[number]
        mine, theirs = who_draws(playing, player, dealer, player_limit, dealer_limit)
        add_card(player, player_soft, card, mine)
        add_card(dealer, dealer_soft, card, theirs)
    mine, theirs = who_draws(playing, player, dealer, player_limit, dealer_limit)
    result = np.empty(tile.size, np.uint8)
    for row in range(tile.size):
        left[row] |= mine[row] | theirs[row]  # it needs a ninth card
        wins = (player[row] <= 21) & ((player[row] > dealer[row]) | (dealer[row] > 21))
        result[row] = np.uint8(wins) + np.uint8(2) * np.uint8((player[row] == dealer[row]) & ~wins)
    return result, player, dealer, left


def deal_eight(tile: rollbook.Tile, decks: int) -> tuple[Any, Any]:
    draws = tile.draws(np.arange(tile.size, dtype=np.uint16), 0)
    left = np.full(tile.size, 52 * decks > MOST_CARDS)
    cards = np.ones((8, tile.size), np.uint8)
    for number in range(8):
        size = np.uint16(52 * decks - number)
        draw, spare = draws[number], 65536 % size
        for row in range(tile.size):
            left[row] |= is_skipped(draw[row], size, spare)
            draw[row] = below(draw[row], size)  # now its place in the shoe
    lower = np.empty(tile.size, np.uint16)  # cards left of this value or less
    for value in range(1, 10):
        lower[:] = 4 * decks * value
        for number in range(8):
            place, card = draws[number], cards[number]
            for row in range(tile.size):
                is_lower = place[row] < lower[row]
                lower[row] -= np.uint16(is_lower)
                card[row] += np.uint8(~is_lower)
    return cards, left


def two_cards(first: Any, second: Any) -> tuple[Any, Any]:
    totals, soft = np.zeros(len(first), np.uint8), np.zeros(len(first), np.bool_)
    everyone = np.ones(len(first), np.bool_)
    add_card(totals, soft, first, everyone)
    add_card(totals, soft, second, everyone)
    return totals, soft


def add_card(totals: Any, soft: Any, card: Any, takes: Any) -> None:
    """`soft` says that an ace in the total counts 11."""
    for row in range(len(totals)):
        value = np.uint8(card[row] * np.uint8(takes[row]))
        low = np.uint8(totals[row] + value - np.uint8(10) * np.uint8(soft[row]))
        is_soft = (soft[row] | (value == 1)) & (low <= 11)
        totals[row] = low + np.uint8(10) * np.uint8(is_soft)
        soft[row] = is_soft


def who_draws(playing: Any, player: Any, dealer: Any, player_limit: Any, dealer_limit: Any) -> Any:
    mine, theirs = np.empty(len(player), np.bool_), np.empty(len(player), np.bool_)
    for row in range(len(player)):
        stands = (player[row] > player_limit) & (player[row] <= 21)
        mine[row] = playing[row] & (player[row] <= player_limit)
        theirs[row] = playing[row] & stands & (dealer[row] <= dealer_limit)
    return mine, theirs
