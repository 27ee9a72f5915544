"""Waiting for a natural 20."""

from typing import NamedTuple

import rollbook


class D20(NamedTuple):
    n_rolls: int


@rollbook.experiment(compile=True, version=1, sweep={"advantage": (False, True)})
def d20(dice: rollbook.Stream, advantage: bool = False) -> D20:
    """Roll a d20 until a natural 20. With advantage, roll two and keep the higher."""
    attempts = 0
    while True:
        attempts += 1
        roll = dice.die(20)
        if advantage:
            roll = max(roll, dice.die(20))
        if roll == 20:
            dice.note("Attempt {}: a natural 20.", attempts)
            return D20(attempts)
        dice.note("Attempt {}: {}.", attempts, roll)
