"""The mean of an array column at each index, in memory that grows only with its length."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rollbook.errors import counted
from rollbook.query import intervals
from rollbook.query.cells import Cell, Note
from rollbook.query.parts import Floats

_STEP = 1 << 20  # values at a time


def curve(cell: Cell) -> Iterator[tuple[Any, ...] | Note]:
    moments = {name: _Moments() for name, kind in cell.columns.items() if kind == "array"}
    if not moments:
        yield Note("No column holds arrays, so there is no curve. See the estimates table.")
        return
    for batch in cell.batches("round", *moments):
        for name, found in moments.items():
            found.add(batch[name], batch["round"].to_numpy(), cell.batch)
    for name, found in moments.items():
        for index, (n, mean, se, freedom) in enumerate(found.estimates()):
            yield name, index, n, mean, se, *intervals.student(mean, se, freedom)
        if found.shortest < len(found.n):
            yield Note(
                f"The lengths of {name} differ, from {found.shortest:,} to {len(found.n):,}. "
                "Each index has the mean of only the rounds that reach it."
            )
        if found.nan:
            yield Note(f"Left out: {counted(found.nan, 'value')} of {name} that are NaN.")
        if gaps := cell.rounds - found.rounds:
            yield Note(f"Left out: {counted(gaps, 'round')} where {name} is missing.")


class _Moments:
    pass
