"""Craps for a tile of rounds at once: four rolls a pass, then only the undecided go on."""

from typing import Any

import numpy as np

import rollbook
from rollbook.experiments.craps.rules import craps
from rollbook.experiments.lanes import below, is_skipped

LAST_BLOCK = 62  # the rolls so far still fit a byte


@craps.kernel
def play_tile(tile: rollbook.Tile) -> tuple[Any, ...]:
    live = np.arange(tile.size, dtype=np.uint16)
    totals, left = roll_four(tile, live, 0)
    won, rolls, point = come_out(totals)
    count = 0
    for row in range(tile.size):
        live[count] = row
        count += rolls[row] == 0
    for block in range(1, LAST_BLOCK):
        if count == 0:
            break
        totals, skipped = roll_four(tile, live[:count], block)
        points = np.empty(count, np.uint8)
        for at in range(count):
            points[at] = point[live[at]]
        made, needed = chase_points(totals, points)
        count = 0
        for at in range(len(points)):
            row = live[at]
            won[row] = made[at]
            rolls[row] = 4 * block + needed[at]
            left[row] |= skipped[at]
            live[np.uint64(count)] = row
            count += needed[at] == 0
    for at in range(count):
        left[live[at]] = True
    return won, rolls, point, left


def roll_four(tile: rollbook.Tile, rows: Any, block: int) -> tuple[Any, Any]:
    """Four totals for each row, and whether the plain function would skip one of their draws."""
    draws = tile.draws(rows, block)
    totals = np.empty((4, len(rows)), np.uint8)
    skipped = np.zeros(len(rows), np.bool_)
    for roll in range(4):
        one, other, total = draws[2 * roll], draws[2 * roll + 1], totals[roll]
        for at in range(len(rows)):
            total[at] = below(one[at], 6) + below(other[at], 6) + np.uint16(2)
            skipped[at] |= is_skipped(one[at], 6, 4) | is_skipped(other[at], 6, 4)
    return totals, skipped


def come_out(totals: Any) -> tuple[Any, Any, Any]:
    """The first four rolls. `rolls` is 0 where they decide nothing."""
    first = totals[0]
    won, rolls = chase_points(totals[1:], first)
    point = np.empty(len(first), np.uint8)
    for at in range(len(first)):
        natural = (first[at] == 7) | (first[at] == 11)
        decided = natural | (first[at] < 4) | (first[at] == 12)
        won[at] = natural | (won[at] & ~decided)
        later = np.uint8(rolls[at] + (rolls[at] != 0))
        rolls[at] = np.uint8(1) if decided else later
        point[at] = first[at] * np.uint8(~decided)
    return won, rolls, point


def chase_points(totals: Any, points: Any) -> tuple[Any, Any]:
    """Whether each point comes before a 7, and after how many of these rolls (0: not yet)."""
    made = np.zeros(len(points), np.bool_)
    needed = np.zeros(len(points), np.uint8)
    for roll in range(len(totals) - 1, -1, -1):  # backwards, so that the earliest has the last word
        total, number = totals[roll], np.uint8(roll + 1)
        for at in range(len(points)):
            hit, seven, before = total[at] == points[at], total[at] == 7, needed[at]
            made[at] = hit | (made[at] & ~seven)
            needed[at] = number if hit | seven else before
    return made, needed
