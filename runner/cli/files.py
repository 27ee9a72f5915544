"""The commands that move rounds to and from files."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rollbook.cli.options import As, Code, Db, Force, Format, Out, RunName, open_lab, open_run
from rollbook.cli.output import print_frame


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


def import_rounds(
    file: Annotated[Path, Argument(metavar="FILE", help="A table with a row for each round.")],
    name: Annotated[str | None, Option(metavar="TEXT", help="The run's name.")] = None,
    experiment: Annotated[
        str | None, Option(metavar="NAME", help="The experiment that the rounds are of.")
    ] = None,
    db: Db = None,
    form: As = Format.table,
) -> None:
    """Store rounds that were recorded elsewhere, as a recorded run."""
    print_frame(open_lab(db).import_rounds(file, name=name, experiment=experiment).table(), form)
