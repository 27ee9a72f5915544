"""What the general plots and the general finding estimate."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

from rollbook.errors import InputError, brief, counted, suggest
from rollbook.query.rows.cells import Cell
from rollbook.query.rows.summary import Summary
from rollbook.query.tables.results import Results
from rollbook.rounds.columns import Column, bounds_for


def single_columns(results: Results) -> list[str]:
    """Those with one value a round, the declared one first."""
    names = [name for name in results.columns if results.kinds[name] != "array"]
    return sorted(names, key=lambda name: name != declared_column(results))


def outcomes(results: Results) -> list[str]:
    """The columns that are not inputs."""
    return [name for name in results.columns if name not in results.inputs]


def declared_column(results: Results) -> str | None:
    named = results.analysis.get("column"), *results.watched, results.analysis.get("estimate")
    return next((str(name) for name in named if name in results.columns), None)


def check_column(results: Results, name: str | None) -> None:
    if name is not None and name not in results.columns:
        raise InputError(f"there is no column {brief(name)}. {suggest(name, results.columns)}")


def pick_column(results: Results, name: str | None) -> str:
    """The column to draw. Cells whose method does not give it leave `results`."""
    if name is None:
        varying = [name for name in single_columns(results) if name not in results.swept]
        name = (varying or results.columns)[0]
    check_column(results, name)
    if results.kinds[name] == "array":
        raise InputError(f"{name} holds an array for each round. The plot paths draws it.")
    keep_cells_with(results, name)
    return name


def keep_cells_with(results: Results, column: str) -> None:
    results.cells = [cell for cell in results.cells if column in cell.columns] or results.cells


def note_gaps(results: Results, cells: list[Cell], column: str) -> None:
    gaps = {"missing": 0, "NaN": 0}
    for of in (cell[column] for cell in cells if column in cell.columns):
        gaps["missing"] += of.missing
        gaps["NaN"] += of.nan
    for state, count in gaps.items():
        if count:
            results.note(f"Left out: {counted(count, 'round')} where {column} is {state}.")


@dataclass(frozen=True)
class Measure:
    """The mean of a column of numbers, or the share of one value of a text column."""

    column: str
    is_share: bool
    value: str | None = None
    has_exact: bool = False  # an exact mean is of all rounds, not of those that meet a condition

    @classmethod
    def pick(cls, results: Results, name: str | None = None, value: str | None = None) -> Self:
        column = pick_column(results, name)
        kind = results.kinds[column]
        has_bounds = bounds_for(Column(column, kind)).name in results.columns
        if has_bounds and (bounded := sum(cell[column].above.total() for cell in results.cells)):
            raise InputError(
                f"the mean of {column} cannot be known, since it was recorded only as above a "
                f"bound in {counted(bounded, 'round')}. Its histogram shows the rest."
            )
        if kind != "str":
            if value is not None:
                raise InputError(f"--value is for a text column, which {column} is not.")
            return cls(column, kind == "bool", has_exact=not results.conditional)
        seen: Counter[str] = Counter()
        for cell in results.cells:
            if value is None and not cell[column].is_counted:
                raise InputError(
                    f"{column} has too many values to pick one. Give --value or --column."
                )
            seen.update(cell[column].counts)
        labels = results.cells[0][column].labels
        choices = labels or sorted(seen, key=lambda text: (-seen[text], text))
        if value is not None and value not in choices:
            raise InputError(f"{column} is never {brief(value)}. {suggest(value, choices)}")
        return cls(column, True, next(iter(choices), "") if value is None else value)

    @property
    def words(self) -> str:
        if not self.is_share:
            return f"mean of {self.column}"
        state = "true" if self.value is None else brief(self.value, 40)
        return f"share of rounds where {self.column} is {state}"

    @property
    def axis_label(self) -> str:
        return "Share of rounds" if self.is_share else f"Mean of {self.column}"

    def of(self, cell: Cell) -> Summary:
        found = cell[self.column]
        return found if self.value is None else found.equals(self.value)

    def exact(self, cell: Cell) -> float | None:
        return cell.exact.get(self.column) if self.has_exact else None
