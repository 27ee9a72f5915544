"""The commands that move rounds to and from files."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from rollbook.cli.options import Code, Db, Force, Out, RunName, open_run, printing_lab, with_flags
from rollbook.cli.output import Across, As, Digits, Format, print_stored


def export(
    out: Out,
    run: RunName = None,
    wide: Annotated[bool, Option("--wide", help="One column for each cell.")] = False,
    force: Force = False,
    code: Code = None,
    db: Db = None,
) -> None:
    """Write a run's rounds as CSV, Parquet, JSON Lines or SQLite, by the file's extension."""
    open_run(db, run, code).export(out, wide=wide, force=force)


def _flag(metavar: str, help: str, kind: type = str) -> Any:
    return Annotated[kind | None, Option(metavar=metavar, help=help)]


_IMPORT_FLAGS = {
    "name": _flag("TEXT", "The run's name."),
    "experiment": _flag("NAME", "The experiment that the rounds are of."),
    "round": _flag("COLUMN", "The column that numbers the data sets."),
    "by": _flag("COLUMN,COLUMN", "Columns that become swept parameters, or none."),
    "method": _flag("COLUMN", "The column of methods, or 1,2 for est1 and est2."),
    "sep": _flag("CHARACTER", "What separates columns; also tab or space."),
    "decimal": _flag("MARK", "A point or a comma."),
    "header_line": _flag("N", "The line of column names, counted from 1.", int),
    "sheet": _flag("NAME", "A worksheet, an SQLite table or an R data frame."),
    "encoding": _flag("NAME", "The text's encoding, such as cp1250."),
    "names": _flag("NAME,NAME", "Names for the columns of a file with no header."),
    "columns": _flag("COLUMN,COLUMN", "The only outcomes to import."),
}


@with_flags(_IMPORT_FLAGS)
def import_rounds(
    file: Annotated[Path, Argument(metavar="FILE", help="A table with a row for each round.")],
    *,
    db: Db = None,
    form: As = Format.table,
    across: Across = None,
    digits: Digits = None,
    **flags: Any,
) -> None:
    """Store rounds that were recorded elsewhere, as a recorded run."""
    run = printing_lab(db, across, " Nothing was imported.").import_rounds(file, **flags)
    print_stored(run.table(), form, across, digits)
