"""A table as text, in any of the formats that `--format` names."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rollbook.define.tables import usual_errors
from rollbook.errors import InputError, brief, naming_arguments, suggest
from rollbook.files.write import figures
from rollbook.files.write.across import side_by_side
from rollbook.files.write.typeset import STYLES, Figure, typeset
from rollbook.text import is_formula, printable

if TYPE_CHECKING:
    import pandas as pd

_NEGATIVE_INTEGER = re.compile(r"-\d+", re.ASCII)  # a seed, which is text


def format_table(
    table: "pd.DataFrame",
    format: str = "table",
    *,
    across: str | Sequence[str] | None = None,
    digits: int | None = None,
) -> str:
    """A table as the command line prints it: as table, csv, json, markdown or latex.

    `across` gives each value of that column a column of its own, and several make a header of
    as many levels. `digits` fixes the decimals.
    """
    if not hasattr(table, "columns"):
        raise InputError(f"a table is a DataFrame, such as run.table() gives, not {brief(table)}.")
    table = table.reset_index() if any(table.index.names) else table
    columns = [_Column(column) for _, column in table.items()]
    names = list(map(str, table.columns))
    roles = table.attrs.get("roles") or {"keys": {}, "errors": usual_errors(names)}
    with naming_arguments():
        return "".join(table_text(names, [columns], format, across, digits, roles))


class _Column:
    """A frame's. Its values become Python's only while they are wanted, as Arrow's do."""

    def __init__(self, series: "pd.Series") -> None:
        self._series = series

    def __iter__(self) -> Iterator[Any]:
        return iter(self.to_pylist())

    def to_pylist(self) -> list[Any]:
        """With None where one is missing or NaN."""
        values = self._series.astype(object).where(self._series.notna(), None).tolist()
        if self._series.dtype != object:
            return values
        return [value.tolist() if hasattr(value, "tolist") else value for value in values]


def table_text(
    names: Sequence[str],
    pages: Iterable[Sequence[Any]],
    form: str,
    across: str | Sequence[str] | None = None,
    digits: int | None = None,
    declared: Mapping[str, Any] | None = None,
) -> Iterator[str]:
    """Each page is a sequence of columns. With `across`, there must be just one.

    `declared` has the roles of the columns, as a table's `attrs` do.
    """
    roles = figures.Roles.of(names, declared or {})
    if form not in (forms := [*STYLES, "csv", "json"]):
        raise InputError(f"there is no format {brief(form)}. {suggest(str(form), forms)}")
    if digits is not None and not (type(digits) is int and 0 <= digits <= figures.MAX_DIGITS):
        raise InputError(f"--digits takes 0 to {figures.MAX_DIGITS} decimals, not {brief(digits)}.")
    if across is not None:
        (page,) = pages
        names, page = side_by_side(names, _lists(page), roles, across, digits)
        pages, roles = [page], figures.Roles.of(names, declared or {})
    elif digits is not None or form in ("markdown", "latex"):
        pages = (figures.rounded(_lists(page), roles, digits) for page in pages)
    if form in STYLES:
        return typeset(STYLES[form], names, (figures.labelled(page, roles) for page in pages))
    from rollbook.files.write import records

    if across is not None or digits is not None:
        pages = ([list(map(_as_number, column)) for column in page] for page in pages)
    if form == "json":
        return records.json_list(names, pages)
    return records.csv_text(names, pages, _guarded)


def _lists(page: Sequence[Any]) -> figures.Columns:
    return [column if isinstance(column, list) else column.to_pylist() for column in page]


def _as_number(value: Any) -> Any:
    is_plain = isinstance(value, Figure) and "(" not in value
    return float(value.replace(",", "")) if is_plain else value


def _guarded(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from reading a formula."""
    text = printable(text)
    return "'" + text if is_formula(text) and not _NEGATIVE_INTEGER.fullmatch(text) else text
