"""Some of a cell's rounds, in order.

A part is a `Rounds`. Once rounds are picked from it, they no longer follow each other, and their
numbers go with them as the column `round`.
"""

from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from rollbook.query.stats.smooth import Floats
from rollbook.rounds.columns import Column
from rollbook.rounds.tally import Extreme, Tally, tally_values
from rollbook.rounds.units import Units
from rollbook.rounds.values import Rounds, Values

Item = TypeVar("Item")

ROUND = Column("round", "int")
NUMBERS = ("bool", "int", "float")


def round_numbers(rounds: Rounds) -> NDArray[np.int64]:
    given = rounds.values.get(ROUND.name)
    return np.arange(rounds.start, rounds.stop) if given is None else given.data


def values_of(rounds: Rounds, column: Column) -> Values:
    return Values(round_numbers(rounds)) if column == ROUND else rounds[column]


def picked(rounds: Rounds, rows: NDArray[Any]) -> Rounds:
    values = {name: values[rows] for name, values in rounds.values.items()}
    if ROUND.name not in values:
        values[ROUND.name] = Values(np.add(rows, rounds.start, dtype=np.int64))
    return Rounds(0, len(rows), values)


def first_rounds(parts: Iterable[Rounds], most: int | None) -> Iterator[Rounds]:
    for rounds in parts:
        yield rounds if most is None else rounds.between(rounds.start, rounds.start + most)
        if most is not None and (most := most - len(rounds)) <= 0:
            return


def in_steps(parts: Iterable[Rounds], step: int) -> Iterator[Rounds]:
    """In pieces of at most so many rounds."""
    return (
        part.between(at, at + step) for part in parts for at in range(part.start, part.stop, step)
    )


def gathered(items: Iterable[Item], share: Callable[[Item], float]) -> Iterator[list[Item]]:
    """In lists, each of which ends once the shares of its items add up to 1."""
    held: list[Item] = []
    fullness = 0.0
    for item in items:
        held.append(item)
        if (fullness := fullness + share(item)) >= 1:
            yield held
            held, fullness = [], 0.0
    if held:
        yield held


def in_pairs(ones: Iterator[Rounds], others: Iterator[Rounds]) -> Iterator[tuple[Rounds, Rounds]]:
    """The rounds that both have, side by side."""
    one, other = next(ones, None), next(others, None)
    while one is not None and other is not None:
        left, right = round_numbers(one), round_numbers(other)
        last = min(left[-1], right[-1])
        here, there = (int(np.searchsorted(side, last, "right")) for side in (left, right))
        places = np.searchsorted(right, left[:here])
        rows = np.flatnonzero(right[places] == left[:here])
        if len(rows):
            yield picked(one, rows), picked(other, places[rows])
        one = one.between(one.start + here, one.stop) or next(ones, None)
        other = other.between(other.start + there, other.stop) or next(others, None)


def as_floats(rounds: Rounds, column: Column) -> Floats:
    """NaN where a value is missing."""
    values = values_of(rounds, column)
    data = values.data.astype(np.float64)
    if values.missing is not None:
        data[values.missing] = np.nan
    return data


def tally_part(rounds: Rounds, column: Column, units: Units) -> Tally:
    numbers = round_numbers(rounds) if ROUND.name in rounds.values else None
    return tally_values(rounds[column], column, rounds.start, units, numbers)


def flag_tally(hits: int, n: int) -> Tally:
    """It does not know the rounds of its extremes."""
    seen = {value: count for value, count in enumerate((n - hits, hits)) if count}
    low, high = (Extreme(min(seen), 0), Extreme(max(seen), 0)) if seen else (None, None)
    return Tally(n, 0, 0, 0, total := Fraction(hits), total, low, high, seen)


def difference(one: Rounds, column: Column, other: Rounds, other_column: Column) -> Floats:
    """NaN where either is missing. Integers are subtracted before they are rounded to floats."""
    with np.errstate(invalid="ignore", over="ignore"):
        rough = as_floats(one, column) - as_floats(other, other_column)
    if "float" in (column.kind, other_column.kind):
        return rough
    exact = np.subtract(one[column].data, other[other_column].data, dtype=np.int64)
    return np.where(np.abs(rough) < 2.0**62, exact, rough)  # beyond that, `exact` may wrap round
