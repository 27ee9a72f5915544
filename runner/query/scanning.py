"""Helpers for the tables that tallies cannot give, which read the rounds."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from rollbook.errors import InputError, counted
from rollbook.query.cells import Cell, Note
from rollbook.rounds.columns import Column, find_column
from rollbook.rounds.tally import Tally, tally_values
from rollbook.rounds.values import Rounds, Values


def numeric_column(cell: Cell, name: str) -> Column:
    column = find_column(cell._snapshot.run.columns, name)
    if not column.numeric:
        raise InputError(f"{name} is text, and this needs a column of numbers.")
    return column


def exact_column(cell: Cell, name: str) -> Column:
    """A column of numbers, for a result that needs every one of them."""
    column = numeric_column(cell, name)
    if cell[name].above:
        raise InputError(
            f"this cannot be known, since {only_above(cell, name)}. Use another column."
        )
    return column


def only_above(cell: Cell, name: str) -> str:
    above = cell[name].above
    bound = f"{min(above)}" if len(above) == 1 else f"a bound, the lowest being {min(above)},"
    return f"{name} was recorded only as more than {bound} in {counted(above.total(), 'round')}"


def as_floats(rounds: Rounds, column: Column) -> NDArray[np.float64]:
    """NaN where a value is missing."""
    values = rounds[column]
    data = values.data.astype(np.float64)
    if values.missing is not None:
        data[values.missing] = np.nan
    return data


def tally_floats(data: NDArray[np.float64]) -> Tally:
    return tally_values(Values(data), Column("", "float"), 0)


def left_out(cell: Cell, column: Column) -> Iterator[Note]:
    tally = cell._tally(column.name)
    gaps = {"is missing": cell.rounds - cell[column.name].n - tally.nan, "is NaN": tally.nan}
    for state, count in gaps.items():
        if count:
            yield Note(f"Left out: {counted(count, 'round')} where {column.name} {state}.")
