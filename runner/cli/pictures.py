"""The commands that draw."""

from typing import Annotated, Any

from typer import Argument, Option

from rollbook.cli.options import Code, Db, Force, Out, RunName, open_run, run_and_item

Assignments = list[str] | None


def plot(
    out: Out,
    run: RunName = None,
    name: Annotated[
        str | None,
        Argument(metavar="[PLOT]", help="The experiment's own, histogram, convergence or sweep."),
    ] = None,
    column: Annotated[
        str | None, Option(metavar="NAME", help="histogram, convergence, sweep: the outcome.")
    ] = None,
    value: Annotated[
        str | None, Option(metavar="TEXT", help="Of a text column: the value whose share to draw.")
    ] = None,
    by: Annotated[
        str | None, Option(metavar="PARAMETER", help="sweep: the parameter along the axis.")
    ] = None,
    only: Annotated[
        Assignments, Option(metavar="NAME=VALUES", help="Draw only these cells, as in n=10,30.")
    ] = None,
    bins: Annotated[str | None, Option(metavar="N", help="histogram: the most bins.")] = None,
    read: Annotated[
        str | None,
        Option(metavar="N|all", help="histogram, convergence: the most rounds to read of a cell."),
    ] = None,
    cap: Annotated[
        str | None, Option(metavar="N", help="For a plot that lumps large values: where it does.")
    ] = None,
    option: Annotated[
        Assignments, Option(metavar="NAME=VALUE", help="An option of a plot of your own.")
    ] = None,
    force: Force = False,
    code: Code = None,
    db: Db = None,
) -> None:
    """Draw a plot, as PNG, SVG or PDF."""
    from rollbook.define.sweeps import Typed, split_assignments
    from rollbook.errors import InputError

    flags = {"column": column, "value": value, "by": by, "bins": bins, "read": read, "cap": cap}
    options: dict[str, Any] = split_assignments(option or ())
    for taken in options.keys() & {"name", "out", "force", "only"}:
        raise InputError(f"a plot's option cannot be called {taken}. Rename it.")
    options |= {flag: text for flag, text in flags.items() if text is not None}
    cells = {key: Typed(text) for key, text in split_assignments(only or ()).items()}
    found, name = run_and_item(db, run, name, code, "plots")
    found.plot(name, out=out, force=force, only=cells, **options)


def report(
    out: Out, run: RunName = None, force: Force = False, code: Code = None, db: Db = None
) -> None:
    """Write one self-contained HTML page about a run."""
    open_run(db, run, code).report(out, force=force)
