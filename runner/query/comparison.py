"""Differences between cells, paired by round when they share their random numbers."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from rollbook.define.experiment import TableSpec
from rollbook.errors import InputError, brief, counted, suggest
from rollbook.query import intervals
from rollbook.query.cells import Cell, Note
from rollbook.query.results import Results
from rollbook.query.scanning import as_floats, left_out, numeric_column, only_above, tally_floats
from rollbook.rounds.columns import Column
from rollbook.rounds.tally import Tally
from rollbook.text import assignments

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = ("difference", "se", "ci_low", "ci_high", "paired", "baseline")


def compare(results: Results, column: str, by: str | None) -> "pd.DataFrame":
    if not results.swept:
        raise InputError(f"{results.name!r} has one cell. Sweep a parameter to compare its values.")
    if by is None and len(results.swept) > 1:
        raise InputError(f"say which parameter to compare with --by. {suggest('', results.swept)}")
    across = by or results.swept[0]
    if across not in results.swept:
        raise InputError(
            f"{results.name!r} does not sweep {brief(by)}. {suggest(across, results.swept)}"
        )

    def rows(cells: list[Cell]) -> Iterator[tuple[Any, ...] | Note]:
        first, numbers = cells[0], numeric_column(cells[0], column)
        paired = first._snapshot.run.settings.paired
        for cell in cells[1:]:
            if bounded := next((side for side in (first, cell) if side[column].above), None):
                mean = se = freedom = math.nan
                yield Note(f"The difference cannot be known: {only_above(bounded, column)}.")
            elif paired:
                gaps = _paired_differences(first, cell, numbers)
                mean, se, freedom = (
                    gaps.mean,
                    math.sqrt(gaps.variance / max(gaps.n, 1)),
                    gaps.n - 1.0,
                )
                if unpaired := max(first.rounds, cell.rounds) - gaps.n:
                    (where,) = assignments({across: cell.swept[across]})
                    yield Note(f"Left out for {where}: {counted(unpaired, 'round')} with no pair.")
            else:
                mean, se, freedom = _welch(first, cell, column)
                yield from (*left_out(first, numbers), *left_out(cell, numbers))
            if se == 0:
                yield Note("No round varies, so the interval cannot show how rare a difference is.")
            interval = intervals.student(mean, se, freedom)
            yield cell.swept[across], mean, se, *interval, paired, first.swept[across]

    header = f"param_{across}" if across in _COLUMNS else across
    return results._build("compare", TableSpec(rows, (header, *_COLUMNS), across=across), {})


def _welch(first: Cell, second: Cell, column: str) -> tuple[float, float, float]:
    one, other = first[column], second[column]
    se = math.hypot(one.se, other.se)
    freedom = min(one.n, other.n) - 1.0
    if freedom > 0 and 0 < se < math.inf:
        freedom = 1 / sum((part.se / se) ** 4 / (part.n - 1) for part in (one, other))
    return other.mean - one.mean, se, freedom


def _paired_differences(first: Cell, second: Cell, column: Column) -> Tally:
    tally = Tally()
    ones, others = first._read(), second._read()
    one, other = next(ones, None), next(others, None)
    while one is not None and other is not None:
        start, stop = max(one.start, other.start), min(one.stop, other.stop)
        if start < stop:
            before, after = (as_floats(side.between(start, stop), column) for side in (one, other))
            with np.errstate(invalid="ignore"):
                tally += tally_floats(after - before)
        if one.stop <= other.stop:
            one = next(ones, None)
        else:
            other = next(others, None)
    return tally
