"""d20 for a tile of rounds at once: eight dice a pass, then only those still waiting go on."""

from typing import Any

import numpy as np

import rollbook
from rollbook.experiments.d20.rules import d20
from rollbook.experiments.lanes import is_skipped, mask

LAST_BLOCK = 31  # the dice so far still fit a byte
SKIPPED, WAITING = 0, 255
LEAST_TWENTY = np.uint16(19 * 65536 // 20 + 1)  # the lowest draw that shows 20


@d20.kernel
def play_tile(tile: rollbook.Tile, advantage: bool) -> tuple[Any, ...]:
    live = np.arange(tile.size, dtype=np.uint16)
    dice = np.empty(tile.size, np.uint8)  # rolled up to the first 20
    count = np.uint64(tile.size)
    for block in range(LAST_BLOCK):
        if count == 0:
            break
        found = first_twenties(tile.draws(live[:count], block), count, block)
        count = np.uint64(0)
        for at in range(len(found)):
            live[count] = row = live[at]
            dice[row] = found[at]
            count += np.uint64(found[at] == WAITING)
    left, pairs = np.empty(tile.size, np.bool_), np.uint8(advantage)
    for row in range(tile.size):
        left[row] = (dice[row] == WAITING) | (dice[row] == SKIPPED)
        dice[row] = np.uint8(dice[row] + pairs) >> pairs  # two dice make an attempt
    return dice, left


def first_twenties(draws: Any, count: Any, block: int) -> Any:
    """The number of the first die that shows 20: the smallest, so `min` finds it."""
    found = np.full(count, WAITING, np.uint8)
    for place in range(8):
        draw, number = draws[place], np.uint8(8 * block + place + 1)
        for at in range(len(found)):
            this = np.uint8(number | mask(draw[at] < LEAST_TWENTY))
            found[at] = min(found[at], np.uint8(this & ~mask(is_skipped(draw[at], 20, 16))))
    return found
