"""The pass line."""

from typing import NamedTuple

import rollbook


class Craps(NamedTuple):
    won: bool
    rolls: int
    point: int  # 0 if the first roll decided it


@rollbook.experiment(compile=True, version=1)
def craps(dice: rollbook.Stream) -> Craps:
    """One pass-line bet at craps."""
    point = dice.die(6) + dice.die(6)
    if point == 7 or point == 11:
        dice.note("The come-out roll is {}: the player wins.", point)
        return Craps(True, 1, 0)
    if point == 2 or point == 3 or point == 12:
        dice.note("The come-out roll is {}: craps, the player loses.", point)
        return Craps(False, 1, 0)
    dice.note("The come-out roll is {}: that is the point.", point)
    rolls = 1
    while True:
        total = dice.die(6) + dice.die(6)
        rolls += 1
        if total == point:
            dice.note("Rolls {}, the point: the player wins.", total)
            return Craps(True, rolls, point)
        if total == 7:
            dice.note("Rolls 7 before the point: the player loses.")
            return Craps(False, rolls, point)
        dice.note("Rolls {}.", total)


craps.possible(rolls=rollbook.Between(1), point=(0, 4, 5, 6, 8, 9, 10))
