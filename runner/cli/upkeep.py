"""The commands that check, join, copy and prune a database."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from rollbook.cli.options import Code, Db, Force, Out, open_lab
from rollbook.cli.output import As, Format, print_frame
from rollbook.errors import InputError, RollbookError
from rollbook.reporting import say


def verify(
    run: Annotated[
        str | None, Argument(metavar="[RUN]", help="A name or id. Default: every run.")
    ] = None,
    replay: Annotated[
        str | None,
        Option(metavar="FRACTION", help="Also play this share of chunks again. Runs their code."),
    ] = None,
    repair: Annotated[
        bool, Option("--repair", help="Drop damaged chunks, for resume to refill; redo tallies.")
    ] = False,
    code: Code = None,
    db: Db = None,
    form: As = Format.table,
) -> None:
    """Check the stored rounds, and print a digest of them."""
    table = open_lab(db).verify(run, replay=replay, repair=repair, code=code, progress=True)
    print_frame(table, form)
    if not table["ok"].all():
        raise typer.Exit(1)


def merge(
    files: Annotated[
        list[Path], Argument(metavar="FILE...", help="Shards or other databases. Never changed.")
    ],
    run: Annotated[
        str | None, Option(metavar="NAME", help="Take only this run. Default: all.")
    ] = None,
    name: Annotated[
        str | None, Option(metavar="TEXT", help="Store the run under this name.")
    ] = None,
    db: Db = None,
    form: As = Format.table,
) -> None:
    """Join shards, or bring in the runs of other files."""
    print_frame(open_lab(db).merge(files, run=run, name=name), form)


def backup(out: Out, force: Force = False, db: Db = None) -> None:
    """Write one whole copy of the database, even during a run."""
    open_lab(db).backup(out, force=force)
    say(f"Wrote {out}.")


def delete(
    run: Annotated[
        list[str],
        Argument(
            metavar="RUN... [name=value...]",
            help="Runs' names or ids. With name=value, only those cells of one run.",
        ),
    ],
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask first.")] = False,
    db: Db = None,
) -> None:
    """Delete runs, or some cells of one, and give their space back."""
    from rollbook.define.sweeps import Typed, split_assignments
    from rollbook.upkeep.deleting import planned

    lab = open_lab(db)
    words = [word for word in run[1:] if "=" in word and word not in lab]
    params = {name: Typed(text) for name, text in split_assignments(words).items()}
    deletions = planned(lab.path, [word for word in run if word not in words], params)
    if not (yes or any(deletion.is_live for deletion in deletions)):  # a live one is refused below
        say(f"Delete {', and '.join(map(str, deletions))}, for good? [y/N]")
        try:
            answer = input()
        except EOFError:
            raise InputError("no answer came, so nothing was deleted. Add --yes.") from None
        if answer.strip().lower() not in ("y", "yes"):
            raise RollbookError("nothing was deleted.")
    lab.delete([deletion.run.id for deletion in deletions], params)
    for deletion in deletions:
        say(f"Deleted {repr(deletion.run.name) if deletion.is_whole else deletion}.")
