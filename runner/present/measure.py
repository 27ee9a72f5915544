"""What the general plots and the general finding estimate."""

from collections import Counter
from dataclasses import dataclass
from fractions import Fraction
from typing import Self

from rollbook.errors import InputError, brief, counted, suggest
from rollbook.query.cells import Cell
from rollbook.query.results import Results
from rollbook.query.summary import Summary
from rollbook.rounds.columns import Column, find_column
from rollbook.rounds.tally import Extreme, Tally, tally_values
from rollbook.rounds.values import Rounds, Values

_FLAG = Column("", "bool")


def pick_column(results: Results, name: str | None) -> Column:
    """By default the one that `--until-se` watched, and otherwise the first."""
    run = results._snapshot.run
    usual = next(iter(run.settings.until_se), run.columns[0].name)
    return find_column(run.columns, usual if name is None else name)


def note_gaps(results: Results, cells: list[Cell], column: Column) -> None:
    nan = sum(cell._tally(column.name).nan for cell in cells)
    missing = sum(cell.rounds - cell[column.name].n for cell in cells) - nan
    for count, state in ((missing, "missing"), (nan, "NaN")):
        if count:
            results.note(f"Left out: {counted(count, 'round')} where {column.name} is {state}.")


def only_bounded(cell: Cell, column: Column) -> int:
    """The rounds that were recorded only as above a bound, such as ">50"."""
    return cell[column.name].n - cell._tally(column.name).n


@dataclass(frozen=True)
class Measure:
    """The mean of a column of numbers, or the share of one value of a text column."""

    column: Column
    value: str | None = None

    @classmethod
    def pick(cls, results: Results, name: str | None = None, value: str | None = None) -> Self:
        column = pick_column(results, name)
        if bounded := sum(only_bounded(cell, column) for cell in results.cells):
            raise InputError(
                f"the mean of {column.name} cannot be known, since it was recorded only as above a "
                f"bound in {counted(bounded, 'round')}. Its histogram shows the rest."
            )
        if column.numeric:
            if value is not None:
                raise InputError(f"--value is for a text column, which {column.name} is not.")
            return cls(column)
        seen: Counter[str] = Counter()
        for cell in results.cells:
            if cell._tally(column.name).counts is not None or value is not None:
                seen.update(cell[column.name].counts)
            else:
                raise InputError(
                    f"{column.name} has too many values to pick one. Give --value or --column."
                )
        choices = column.labels or sorted(seen, key=lambda text: (-seen[text], text))
        if value is not None and value not in choices:
            raise InputError(f"{column.name} is never {brief(value)}. {suggest(value, choices)}")
        return cls(column, next(iter(choices), "") if value is None else value)

    @property
    def is_share(self) -> bool:
        return self.column.kind in ("bool", "str")

    @property
    def words(self) -> str:
        if not self.is_share:
            return f"mean of {self.column.name}"
        state = "true" if self.value is None else brief(self.value, 40)
        return f"share of rounds where {self.column.name} is {state}"

    @property
    def axis_label(self) -> str:
        return "Share of rounds" if self.is_share else f"Mean of {self.column.name}"

    def of(self, cell: Cell) -> Summary:
        found = cell[self.column.name]
        if self.value is None:
            return found
        hits, ends = Fraction(found.counts[self.value]), (Extreme(0, 0), Extreme(1, 0))
        return self.summary(Tally(found.n, 0, 0, 0, hits, hits, *ends))

    def exact(self, cell: Cell) -> float | None:
        return cell.exact.get(self.column.name) if self.value is None else None

    def tally(self, rounds: Rounds) -> Tally:
        values = rounds[self.column]
        if self.value is None:
            return tally_values(values, self.column, rounds.start)
        code = values.labels.index(self.value) if self.value in values.labels else -1
        return tally_values(Values(values.data == code, values.missing), _FLAG, rounds.start)

    def summary(self, tally: Tally) -> Summary:
        """With the same mean and interval that the estimates table would give."""
        return Summary(_FLAG if self.is_share else self.column, tally, lambda: iter(()))
