"""The Chevalier de Méré's bet: a double six in so many throws."""

from typing import Annotated, NamedTuple

import rollbook


class Boxcars(NamedTuple):
    boxcars: int


@rollbook.experiment(compile=True, version=1)
def boxcars(
    dice: rollbook.Stream, throws: Annotated[int, rollbook.Between(1, 1_000_000)] = 24
) -> Boxcars:
    """Throw two dice a number of times, and count the double sixes."""
    count = 0
    for throw in range(1, throws + 1):
        if dice.die(6) + dice.die(6) == 12:
            count += 1
            dice.note("Throw {}: boxcars, number {}.", throw, count)
        else:
            dice.note("Throw {}.", throw)
    return Boxcars(count)


boxcars.possible(boxcars=lambda throws: rollbook.Between(0, throws))
