"""Craps for a tile of rounds at once: four rolls a pass, then only the undecided go on.

A round's fate is one byte, `2 * rolls + won`. So the earliest decision is the smallest byte, and
`min` finds it with no branch.
"""

from typing import Any

import numpy as np

import rollbook
from rollbook.experiments.craps.rules import craps
from rollbook.experiments.lanes import below, is_skipped, mask

SKIPPED, UNDECIDED = 0, 255
LAST_BLOCK = 31  # the fate still fits a byte


@craps.kernel
def play_tile(tile: rollbook.Tile) -> tuple[Any, ...]:
    live = np.arange(tile.size, dtype=np.uint16)
    draws = tile.draws(live, 0)
    fate, point = come_out(draws, tile.size)
    chase_points(draws, 0, point, fate)
    count = np.uint64(0)
    for row in range(tile.size):
        live[count] = row
        count += np.uint64(fate[row] == UNDECIDED)
    for block in range(1, LAST_BLOCK):
        if count == 0:
            break
        points, fates = np.empty(count, np.uint8), np.full(count, UNDECIDED, np.uint8)
        for at in range(len(points)):
            points[at] = point[live[at]]
        chase_points(tile.draws(live[:count], block), block, points, fates)
        count = np.uint64(0)
        for at in range(len(points)):
            live[count] = row = live[at]
            fate[row] = fates[at]
            count += np.uint64(fates[at] == UNDECIDED)
    won, left = np.empty(tile.size, np.bool_), np.empty(tile.size, np.bool_)
    for row in range(tile.size):
        won[row] = fate[row] & 1
        left[row] = (fate[row] == SKIPPED) | (fate[row] == UNDECIDED)
        fate[row] >>= 1
    return won, fate, point, left


def total_of(one: Any, other: Any) -> Any:
    return np.uint8(below(one, 6) + below(other, 6) + np.uint8(2))


def unless_skipped(fate: Any, one: Any, other: Any) -> Any:
    return np.uint8(fate & ~mask(is_skipped(one, 6, 4) | is_skipped(other, 6, 4)))


def come_out(draws: Any, size: int) -> tuple[Any, Any]:
    fate, point = np.empty(size, np.uint8), np.empty(size, np.uint8)
    one, other = draws[0], draws[1]
    for at in range(size):
        total = total_of(one[at], other[at])
        natural = (total == 7) | (total == 11)
        goes_on = ~mask(natural | (total < 4) | (total == 12))
        point[at] = total & goes_on
        fate[at] = unless_skipped(np.uint8(2 + natural) | goes_on, one[at], other[at])
    return fate, point


def chase_points(draws: Any, block: int, points: Any, fates: Any) -> None:
    for roll in range(block == 0, 4):
        one, other, now = draws[2 * roll], draws[2 * roll + 1], np.uint8(8 * block + 2 * roll + 2)
        for at in range(len(points)):
            total = total_of(one[at], other[at])
            made = total == points[at]
            fate = np.uint8(now | np.uint8(made) | ~mask(made | (total == 7)))
            fates[at] = min(fates[at], unless_skipped(fate, one[at], other[at]))
