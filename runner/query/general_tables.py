"""The tables that every run has."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from rollbook.define.experiment import TableSpec
from rollbook.errors import counted
from rollbook.limits import MAX_DISTINCT
from rollbook.query.cells import Cell, Note
from rollbook.query.performance import performance
from rollbook.query.quantiles import quantiles
from rollbook.query.scanning import left_out, only_above
from rollbook.rounds.columns import ERROR, WARNING, measured

Rows = Iterator[tuple[Any, ...] | Note]


def estimates(cell: Cell) -> Rows:
    columns = measured(cell._snapshot.run.columns)
    for column in columns:
        if column.numeric:
            of = cell[column.name]
            yield column.name, of.n, of.mean, of.se, *of.interval, of.min, of.max
            if of.above:
                yield Note(
                    f"The mean and maximum cannot be known: {only_above(cell, column.name)}."
                )
            yield from left_out(cell, column)
    if not any(column.numeric for column in columns):
        yield Note("Every column is text, which has no mean. See the tally table.")


def tally(cell: Cell) -> Rows:
    for column in measured(cell._snapshot.run.columns):
        if column.kind == "float":
            continue
        summary = cell[column.name]
        if cell._tally(column.name).counts is None:
            yield Note(f"{column.name} has over {MAX_DISTINCT:,} values, so it is not tallied.")
            continue
        for value, count in summary.counts.items():
            yield column.name, value, count, count / summary.n
        for bound, count in summary.above.items():
            yield column.name, f">{bound}", count, count / summary.n
        if summary.above and max([*summary.counts, *summary.above]) > min(summary.above):
            reason = only_above(cell, column.name)
            yield Note(f"Counts above {min(summary.above)} may be too low: {reason}.")
        yield from left_out(cell, column)


def errors(cell: Cell) -> Rows:
    for column in (ERROR, WARNING):
        counts: Counter[str] = Counter()
        firsts: dict[str, int] = {}
        for rounds in cell._read() if cell._tally(column.name).n else ():
            values = rounds[column]
            rows = (
                np.arange(len(rounds))
                if values.missing is None
                else np.flatnonzero(~values.missing)
            )
            codes, places, sizes = np.unique(
                values.data[rows], return_index=True, return_counts=True
            )
            for place, code, size in sorted(
                zip(places.tolist(), codes.tolist(), sizes.tolist(), strict=True)
            ):
                text = values.labels[code]
                for line in text.split("\n") if column is WARNING else [text]:
                    if line not in firsts and len(firsts) >= MAX_DISTINCT:
                        line = f"{line.partition(': ')[0]}: (other messages)"
                    counts[line] += size
                    firsts.setdefault(line, rounds.start + int(rows[place]))
        for line, first in firsts.items():
            kind, _, message = line.partition(": ")
            yield kind, message, counts[line], first
        if len(firsts) > MAX_DISTINCT:
            yield Note(
                f"Messages after the first {counted(MAX_DISTINCT, 'kind')} are counted together."
            )


GENERAL_TABLES = {
    "estimates": TableSpec(
        estimates, ("column", "n", "mean", "se", "ci_low", "ci_high", "min", "max")
    ),
    "tally": TableSpec(tally, ("column", "value", "count", "prop")),
    "quantiles": TableSpec(quantiles, ("column", "quantile", "value", "ci_low", "ci_high")),
    "performance": TableSpec(performance, ("measure", "value", "se")),
    "errors": TableSpec(errors, ("error", "message", "count", "round")),
}
