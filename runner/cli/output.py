"""Tables on stdout, and the options that say how to print them."""

import enum
import io
import itertools
import json
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated, Any, TextIO

from typer import Option

from rollbook.api.notices import announce, announced
from rollbook.errors import InputError
from rollbook.text import printable, written

if TYPE_CHECKING:
    import pandas as pd

    from rollbook.api.run import Run

_PAGE_ROWS = 2000


class Format(enum.StrEnum):
    table = "table"
    csv = "csv"
    json = "json"
    markdown = "markdown"
    latex = "latex"


As = Annotated[Format, Option("--format", case_sensitive=False, help="How to print the table.")]
Across = Annotated[
    str | None,
    Option("--across", metavar="COLUMN[,COLUMN]", help="Set these columns' values side by side."),
]
Digits = Annotated[
    int | None,
    Option("--digits", metavar="N", min=0, max=15, help="Decimals to print for each figure."),
]


def data_stream() -> TextIO:
    """The real stdout. `sys.stdout` goes to stderr, so that a user's print() spoils no data."""
    return sys.__stdout__ or sys.stdout


def print_frame(
    table: "pd.DataFrame", form: str, across: str | None = None, digits: int | None = None
) -> None:
    from rollbook.files.write.tables import format_table

    _print([format_table(table, form, across=across, digits=digits)], form)


def print_stored(table: "pd.DataFrame", form: str, across: str | None, digits: int | None) -> None:
    """The table of a run that was just stored, which is worth printing even without --across."""
    try:
        print_frame(table, form, across, digits)
    except InputError as error:  # only the rows could tell
        print_frame(table, form, None, digits)
        announce(
            [f"The run is stored, and printed without --across, since {error.with_flags or error}"]
        )


def print_played(run: "Run", form: str, across: str | None, digits: int | None) -> None:
    from rollbook.query.tables.results import printed_table

    with run.results() as results:
        name = printed_table(results.snapshot.run, results.experiment)
        try:
            table = announced(results.table(name))
        except InputError as error:
            if name is None:
                raise
            table = announced(results.table())
            announce([f"The run is stored, but its analysis fails: {error.with_flags or error}"])
    print_stored(table, form, across, digits)


def print_batches(reader: Any, form: str, digits: int | None = None) -> None:
    from rollbook.files.write.tables import table_text

    pages = (
        batch.slice(at, _PAGE_ROWS).columns
        for batch in reader
        for at in range(0, batch.num_rows, _PAGE_ROWS)
    )
    first = list(itertools.islice(pages, 1))  # so that an early error leaves stdout empty
    roles = json.loads(reader.schema.metadata[b"roles"])
    _print(
        table_text(reader.schema.names, itertools.chain(first, pages), form, None, digits, roles),
        form,
    )


def print_rows(names: Sequence[str], rows: Sequence[Sequence[Any]], form: str) -> None:
    from rollbook.files.write.tables import table_text

    _print(table_text(names, [[[row[at] for row in rows] for at in range(len(names))]], form), form)


def print_fields(fields: dict[str, Any]) -> None:
    """One record, a field to a line."""
    shown = {
        name: printable(written(value, name), one_line=True)
        for name, value in fields.items()
        if value not in (None, "")
    }
    width = max(map(len, shown))
    data_stream().writelines(f"{name:<{width}}  {text}\n" for name, text in shown.items())


def print_gap() -> None:
    data_stream().write("\n")


def _print(texts: Iterable[str], form: str) -> None:
    out = data_stream()
    if form != Format.table and isinstance(out, io.TextIOWrapper):
        out.reconfigure(encoding="utf-8")  # it is meant for a file, whatever the console shows
    out.writelines(texts)
    out.flush()
