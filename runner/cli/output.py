"""Tables on stdout, as aligned text, CSV or JSON."""

import csv
import decimal
import itertools
import json
import math
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TextIO

from rollbook.cli.options import Format
from rollbook.text import printable, spreadsheet_text, written

if TYPE_CHECKING:
    import pandas as pd

Row = Sequence[Any]

_ROWS_MEASURED = 2000  # a longer stream is aligned a page at a time
_NEGATIVE_INTEGER = re.compile(r"-\d+", re.ASCII)


def data_stream() -> TextIO:
    """The real stdout. `sys.stdout` goes to stderr, so that a user's print() spoils no data."""
    return sys.__stdout__ or sys.stdout


def print_frame(table: "pd.DataFrame", form: Format) -> None:
    known = table.astype(object).where(table.notna(), None)
    print_rows(list(table.columns), known.itertuples(index=False, name=None), form)


def print_batches(reader: Any, form: Format) -> None:
    def rows() -> Iterator[Row]:
        for batch in reader:
            for at in range(0, batch.num_rows, _ROWS_MEASURED):
                page = batch.slice(at, _ROWS_MEASURED)
                yield from zip(*(column.to_pylist() for column in page.columns), strict=True)

    print_rows(reader.schema.names, rows(), form)


def print_rows(columns: Sequence[str], rows: Iterable[Row], form: Format) -> None:
    rows = iter(rows)
    first = list(itertools.islice(rows, 1))  # so that an early error leaves stdout empty
    writers = {Format.table: _write_text, Format.csv: _write_csv, Format.json: _write_json}
    writers[form](columns, itertools.chain(first, rows), data_stream())
    data_stream().flush()


def print_fields(fields: dict[str, Any]) -> None:
    """One record, a field to a line."""
    shown = {
        name: _as_text(value, name) for name, value in fields.items() if value not in (None, "")
    }
    width = max(map(len, shown))
    data_stream().writelines(f"{name:<{width}}  {text}\n" for name, text in shown.items())


def print_gap() -> None:
    data_stream().write("\n")


def _write_text(columns: Sequence[str], rows: Iterator[Row], out: TextIO) -> None:
    from rich.cells import cell_len

    widths, is_number = [0] * len(columns), None
    while (page := list(itertools.islice(rows, _ROWS_MEASURED))) or is_number is None:
        lines = [[_as_text(v, name) for v, name in zip(row, columns, strict=True)] for row in page]
        if is_number is None:
            is_number = [any(_is_number(row[i]) for row in page) for i in range(len(columns))]
            lines.insert(0, [printable(name, one_line=True) for name in columns])
        widths = [
            max(width, *(cell_len(line[i]) for line in lines)) for i, width in enumerate(widths)
        ]
        for line in lines:
            pads = (
                " " * (width - cell_len(text)) for text, width in zip(line, widths, strict=True)
            )
            cells = zip(line, pads, is_number, strict=True)
            out.write("  ".join(p + t if right else t + p for t, p, right in cells).rstrip() + "\n")


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | decimal.Decimal) and not isinstance(value, bool)


def _as_text(value: object, column: str) -> str:
    return printable(written(value, column), one_line=True)


def _write_csv(columns: Sequence[str], rows: Iterator[Row], out: TextIO) -> None:
    def safe(value: Any) -> Any:
        if not isinstance(value, str) or _NEGATIVE_INTEGER.fullmatch(value):
            return value
        return spreadsheet_text(printable(value))

    writer = csv.writer(out, lineterminator="\n")
    writer.writerows(map(safe, row) for row in itertools.chain([columns], rows))


def _write_json(columns: Sequence[str], rows: Iterator[Row], out: TextIO) -> None:
    names: list[str] = []
    for name in columns:  # SQL allows a name twice, and JSON would keep one
        while name in names:
            name += "_"
        names.append(name)
    opening = "["
    for row in rows:
        out.write(f"{opening}\n {json.dumps(dict(zip(names, map(_as_json, row), strict=True)))}")
        opening = ","
    out.write("[]\n" if opening == "[" else "\n]\n")


def _as_json(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)  # JSON has no such numbers, so they go as "NaN" and "Infinity"
    if isinstance(value, decimal.Decimal):
        return int(value) if value == int(value) else float(value)
    if isinstance(value, list | tuple):
        return list(map(_as_json, value))
    if isinstance(value, dict):
        return {name: _as_json(item) for name, item in value.items()}
    return value if isinstance(value, bool | int | float | str | None) else str(value)
