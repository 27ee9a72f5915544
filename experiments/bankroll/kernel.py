"""Bankrolls for a tile of rounds at once, a die at a time.

A round rolls thousands of dice, so a skipped draw is too common to hand back: here it simply
changes nothing.
"""

from typing import Any

import numpy as np

import rollbook
from rollbook.experiments.bankroll.rules import bankroll
from rollbook.experiments.lanes import below, is_skipped, mask

STRETCH = 16  # blocks between two looks at who is still playing; at most 65 games
PLENTY = 100  # more bets or games than a stretch can use, and small enough for a byte


@bankroll.kernel
def play_tile(tile: rollbook.Tile, start: int, bet: int, games: int) -> tuple[Any, ...]:
    live = np.arange(tile.size, dtype=np.uint16)
    bets = np.full(tile.size, start // bet)  # that the money covers
    to_play = np.full(tile.size, games)
    first_die, point = np.zeros(tile.size, np.uint8), np.zeros(tile.size, np.uint8)
    block = 0
    while len(live):
        some_bets = np.minimum(bets[live], PLENTY).astype(np.uint8)
        some_games = np.minimum(to_play[live], PLENTY).astype(np.uint8)
        bets[live] -= some_bets
        to_play[live] -= some_games
        for _ in range(STRETCH):
            draws = tile.draws(live, block)
            block += 1
            for place in range(8):
                settle(add_die(draws[place], first_die), point, some_bets, some_games)
        bets[live] += some_bets
        to_play[live] += some_games
        goes_on = (bets[live] > 0) & (to_play[live] > 0)
        live, first_die, point = live[goes_on], first_die[goes_on], point[goes_on]
    return bets * bet + start % bet, games - to_play, np.zeros(tile.size, np.bool_)


def add_die(draw: Any, first_die: Any) -> Any:
    """The total where this die completes a roll, and 0 elsewhere."""
    totals = np.empty(len(first_die), np.uint8)
    for at in range(len(totals)):
        die, held = np.uint8(below(draw[at], 6) + np.uint16(1)), first_die[at]
        skipped, is_first = mask(is_skipped(draw[at], 6, 4)), mask(held == 0)
        totals[at] = (held + die) & ~(skipped | is_first)
        first_die[at] = (held & skipped) | (die & is_first & ~skipped)
    return totals


def settle(totals: Any, points: Any, bets: Any, games: Any) -> None:
    for at in range(len(totals)):
        total, point = totals[at], points[at]
        rolled = (total != 0) & (bets[at] != 0) & (games[at] != 0)
        coming_out, chasing = rolled & (point == 0), rolled & (point != 0)
        won = (coming_out & ((total == 7) | (total == 11))) | (chasing & (total == point))
        lost = (coming_out & ((total < 4) | (total == 12))) | (chasing & (total == 7))
        bets[at] += np.uint8(won) - np.uint8(lost)
        games[at] -= np.uint8(won | lost)
        points[at] = (point | (total & mask(coming_out))) & ~mask(won | lost)
