"""The commands that only read."""

from typing import Annotated

from typer import Argument, Option

from rollbook.cli import output
from rollbook.cli.options import As, Code, Db, Format, RunName, open_lab, open_run, run_and_item


def _column(purpose: str) -> object:
    return Option(metavar="COLUMN", help=f"performance: the column of {purpose}.")


def list_experiments(
    experiment: Annotated[
        str | None, Argument(metavar="[EXPERIMENT]", help="A name or file.py:function.")
    ] = None,
    db: Db = None,
    form: As = Format.table,
) -> None:
    """List experiments, with their parameters, columns and tables."""
    from rollbook.api.notices import announced

    table = announced(open_lab(db).experiments(experiment))
    if form is not Format.table:
        output.print_frame(table, form)
        return
    for index, (_, fields) in enumerate(table.iterrows()):
        if index:
            output.print_gap()
        fields = fields if experiment else fields.drop("accepts")  # too long for the whole list
        output.print_fields({str(name): value for name, value in fields.items()})


def runs(db: Db = None, form: As = Format.table) -> None:
    """List the stored runs, and how far each has got."""
    from rollbook.api.notices import announce

    lab = open_lab(db)
    table = lab.runs()
    output.print_frame(table, form)
    if table.empty:
        announce([f"There are no runs in {lab.path} yet. Start one with 'rollbook run'."])


def show(run: RunName = None, db: Db = None, form: As = Format.table) -> None:
    """Describe one run: its cells, its progress, what made it, and its size."""
    found = open_run(db, run)
    info = found.info()
    if form is not Format.table:
        output.print_rows(list(info), [list(info.values())], form)
        return
    output.print_fields(info)
    if info["swept"]:
        output.print_gap()
        output.print_frame(found.cells(), form)


def query(
    run: RunName = None,
    table: Annotated[
        str | None, Argument(metavar="[TABLE]", help="Default: the experiment's first.")
    ] = None,
    rebuild: Annotated[
        bool, Option("--rebuild", help="Compute it from the rounds, not from the cached tallies.")
    ] = False,
    cap: Annotated[
        str | None, Option(metavar="N", help="For a table that lumps large values: its last row.")
    ] = None,
    probs: Annotated[str | None, Option(metavar="P,P", help="quantiles: which to give.")] = None,
    estimate: Annotated[str | None, _column("estimates")] = None,
    truth: Annotated[
        str | None, Option(metavar="VALUE", help="performance: a number, parameter or column.")
    ] = None,
    lower: Annotated[str | None, _column("lower limits")] = None,
    upper: Annotated[str | None, _column("upper limits")] = None,
    p_value: Annotated[str | None, _column("p-values")] = None,
    alpha: Annotated[
        str | None, Option(metavar="LEVEL", help="performance: the test's level. Default: 0.05.")
    ] = None,
    option: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="An option of a table of your own.")
    ] = None,
    code: Code = None,
    db: Db = None,
    form: As = Format.table,
) -> None:
    """Print a summary table."""
    from rollbook.define.sweeps import split_assignments

    named = {"cap": cap, "probs": probs, "estimate": estimate, "truth": truth, "alpha": alpha}
    named |= {"lower": lower, "upper": upper, "p_value": p_value}
    options = {name: value for name, value in named.items() if value is not None}
    found, table = run_and_item(db, run, table, code, "tables")
    options |= split_assignments(option or ())
    output.print_frame(found.table(table, rebuild=rebuild, **options), form)


def compare(
    run: Annotated[str, Argument(metavar="RUN", help="A run's name or id.")],
    column: Annotated[str, Argument(metavar="COLUMN", help="The outcome whose mean is compared.")],
    by: Annotated[
        str | None, Option(metavar="PARAMETER", help="A swept parameter. Default: the only one.")
    ] = None,
    db: Db = None,
    form: As = Format.table,
) -> None:
    """Compare each value of a swept parameter with the first."""
    output.print_frame(open_run(db, run).compare(column, by), form)


def rounds(
    run: RunName = None,
    start: Annotated[str, Option(metavar="I", help="The first round of each cell.")] = "0",
    stop: Annotated[str | None, Option(metavar="J", help="Stop before this round.")] = None,
    where: Annotated[
        str | None, Option(metavar="COND", help='A SQL condition, such as "rolls > 40 and won".')
    ] = None,
    db: Db = None,
    form: As = Format.table,
) -> None:
    """Print stored rounds."""
    output.print_batches(open_run(db, run).batches(start, stop, where), form)


def sql(
    query: Annotated[str, Argument(metavar="QUERY", help="One SELECT, in DuckDB's dialect.")],
    run: Annotated[
        str | None, Option("--run", metavar="RUN", help="A run's name or id. Default: the latest.")
    ] = None,
    db: Db = None,
    form: As = Format.table,
) -> None:
    """Run read-only SQL over the view called rounds."""
    output.print_batches(open_run(db, run).sql_batches(query), form)
