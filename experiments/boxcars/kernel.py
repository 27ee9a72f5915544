"""Boxcars for a tile of rounds at once, four throws a pass."""

from typing import Any

import numpy as np

import rollbook
from rollbook.experiments.boxcars.rules import boxcars
from rollbook.experiments.lanes import is_skipped

LEAST_SIX = np.uint16(5 * 65536 // 6 + 1)  # the lowest draw that shows a six
MOST_THROWS = 10_000  # beyond this nearly every round skips a draw, and is played again anyway


@boxcars.kernel
def play_tile(tile: rollbook.Tile, throws: int) -> tuple[Any, ...]:
    rows = np.arange(tile.size, dtype=np.uint16)
    counts = np.zeros(tile.size, np.uint16)
    left = np.full(tile.size, throws > MOST_THROWS)
    for block in range(0 if throws > MOST_THROWS else (throws + 3) // 4):
        draws = tile.draws(rows, block)
        for throw in range(min(4, throws - 4 * block)):
            one, other = draws[2 * throw], draws[2 * throw + 1]
            for row in range(tile.size):
                counts[row] += np.uint16(min(one[row], other[row]) >= LEAST_SIX)
                left[row] |= is_skipped(one[row], 6, 4) | is_skipped(other[row], 6, 4)
    return counts, left
