"""d20 for a tile of rounds at once: eight dice a pass, then only those still waiting go on."""

from typing import Any

import numpy as np

import rollbook
from rollbook.experiments.d20.rules import d20
from rollbook.experiments.lanes import below, is_skipped

LAST_BLOCK = 31  # the dice so far still fit a byte
SKIPPED = 255


@d20.kernel
def play_tile(tile: rollbook.Tile, advantage: bool) -> tuple[Any, ...]:
    live = np.arange(tile.size, dtype=np.uint16)
    dice = np.empty(tile.size, np.uint8)  # rolled up to the first 20
    count = tile.size
    for block in range(LAST_BLOCK):
        if count == 0:
            break
        found = first_twenties(tile.draws(live[:count], block), count, block)
        count = 0
        for at in range(len(found)):
            row = live[at]
            dice[row] = found[at]
            live[np.uint64(count)] = row
            count += found[at] == 0
    left = np.empty(tile.size, np.bool_)
    for row in range(tile.size):
        left[row] = (dice[row] == 0) | (dice[row] == SKIPPED)
        dice[row] = (dice[row] + advantage) >> advantage  # two dice make an attempt
    return dice, left


def first_twenties(draws: Any, count: int, block: int) -> Any:
    """The number of the first die that shows 20; 0 if none does; SKIPPED if a draw before it is."""
    found = np.zeros(count, np.uint8)
    for place in range(7, -1, -1):  # backwards, so that the earliest has the last word
        draw, number = draws[place], np.uint8(8 * block + place + 1)
        for at in range(count):
            later = found[at]
            first = number if below(draw[at], 20) == 19 else later
            found[at] = np.uint8(SKIPPED) if is_skipped(draw[at], 20, 16) else first
    return found
