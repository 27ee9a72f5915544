"""One page about a run, which needs no other file, no script and no network."""

import gc
import random
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path, PurePath
from typing import Any, TypeVar

from rollbook.code import notebook
from rollbook.db.records import CellRecord
from rollbook.errors import DamageError, InputError, RollbookError
from rollbook.output_files import whole_file
from rollbook.present.boards import boards
from rollbook.present.choosing import Wanted, further_pictures, leading_pictures, of_measure
from rollbook.present.estimates import STUDY_OPTIONS, lead_measures, with_performance_options
from rollbook.present.finding import finding, is_of_a_study
from rollbook.present.judging import methods_of
from rollbook.present.measure import check_column
from rollbook.present.pages import ShownTable, render
from rollbook.present.panels import MANY_CELLS, swept_parameter, value_label, values_of
from rollbook.present.plots import ShownPicture, picture, view_of
from rollbook.present.recipe import recipe
from rollbook.query.tables import overview
from rollbook.query.tables.answers import answer_tables
from rollbook.query.tables.options import checked_options, options_of
from rollbook.query.tables.results import Results, tables_of

Part = TypeVar("Part")

MOST_ROWS = 200  # of a table, or else
ROWS_OF_A_CELL = 50
MOST_CELLS = 1_000  # in a table
PHONE_INCHES = 3.7


def write_report(results: Results, out: Path, *, force: bool, **options: object) -> list[str]:
    """Returns what its reader must know: the run's notes, and the parts that were skipped."""
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"a report is a web page, which {out} is not. End its name in .html.")
    results = results.narrow(only=options.pop("only", None))  # type: ignore[arg-type]
    checked = checked_options("a report", options_of(report_page), options)
    with whole_file(out, force=force, database=results.snapshot.store.path) as scratch:
        page, notes = report_page(results, **checked)
        scratch.write_text(page, encoding="utf-8")
    return notes


@with_performance_options
def report_page(
    results: Results,
    column: str | None = None,
    measure: str | None = None,
    across: str | None = None,
    **study: Any,
) -> tuple[str, list[str]]:
    """The page, and its notes.

    column: The outcome that the finding and the first plots are about.
    measure: The performance measures that they are about, as in coverage,width.
    across: The parameter whose values are the methods.
    """
    check_column(results, column)
    if column and measure:
        raise InputError("give --measure for measures or --column for a mean, not both.")
    notes, skipped = [*results.notes, *_narrowed(results)], []
    given = study | ({"measure": measure} if measure else {})
    is_study = is_of_a_study(results, column, given | ({"across": across} if across else {}))
    if is_study and len(results._selection.cells) > MANY_CELLS:
        results, note = _sample_of(results, swept_parameter(results, across) if across else None)
        notes.append(note)
    if given:  # a mistake in what was typed is an error, and not a part to skip
        results.table("performance", **given)
    given |= {"across": swept_parameter(results, across)} if across else {}

    def attempt(what: str, make: Callable[..., Part], *arguments: Any) -> Part | str:
        part = or_reason(lambda: make(results, *arguments), f"The report leaves out {what}")
        if isinstance(part, str):
            skipped.append(part)
        return part

    def drawn(wanted: list[Wanted], *, leads: bool) -> list[object]:
        return [
            attempt(f"the plot {name}", _figure, name, options, leads) for name, options in wanted
        ]

    found, view = attempt("the finding", finding, column, given), view_of(results)
    measures = lead_measures(results, given)
    first: list[Wanted] = []
    further: list[Wanted] = []
    remarks: list[str] = []
    if view.cells:
        if is_study:
            first = [wanted for name in measures for wanted in of_measure(view, name, given)]
        else:
            first = leading_pictures(view, column, given)
        further, remarks = further_pictures(view, column, given if is_study else None)
    del view.cells
    judged = None if isinstance(found, str) else found.study
    pictures = drawn(first, leads=True), drawn([w for w in further if w not in first], leads=False)
    tables = {
        name: attempt(f"the table {name}", _table, name, options)
        for name, options in (_tables(results, given) if results._selection.cells else {}).items()
    }
    page = render(
        "report.html",
        run=overview.description(results.snapshot),
        about=about(results),
        notes=notes,
        finding=found,
        boards=boards(judged, measures, MOST_CELLS) if judged else [],
        first=pictures[0],
        pictures=[*pictures[1], *remarks],
        tables=tables,
        recipe=recipe(results),
        sources=sources(results),
    )
    return page, notes + skipped


def _sample_of(results: Results, across: str | None) -> tuple[Results, str]:
    """Judging a cell takes several passes over its rounds. A scenario keeps all its methods."""
    across, records = across or methods_of(results), results._selection.cells
    scenarios: dict[str, list[CellRecord]] = {}
    for record in records:
        scenarios.setdefault(repr(record.params | {across or "": None}), []).append(record)
    count = max(len(scenarios) * MANY_CELLS // len(records), 1)
    picked = random.Random(0).sample(list(scenarios.values()), count)
    return results._among(record for scenario in picked for record in scenario), (
        f"This report covers {count:,} of the study's {len(scenarios):,} scenarios, picked at "
        "random. Choose others with --only. The table performance of 'rollbook query' has all."
    )


def _narrowed(results: Results) -> list[str]:
    picks = []
    for name, given in results._narrowing.only:
        values = values_of(results.cells, name) if name in results.swept else [given]
        picks.append(f"{name} is {' or '.join(map(value_label, values))}")
    return [f"This report covers only the cells where {' and '.join(picks)}."] if picks else []


def _figure(
    results: Results, name: str, options: dict[str, Any], leads: bool
) -> tuple[ShownPicture, ShownPicture | None]:
    """One that leads is drawn again for a phone, where its letters would be too small."""
    wide = picture(results, name, options)
    if len(results._selection.cells) > MANY_CELLS:
        gc.collect()  # only this frees a figure, and such a one is large
        return wide, None
    return wide, picture(results, name, options, inches=PHONE_INCHES) if leads else None


def or_reason(make: Callable[[], Part], opening: str) -> Part | str:
    """A part of a page, or else a sentence on why it cannot be made."""
    try:
        return make()
    except DamageError:
        raise
    except RollbookError as error:
        return f"{opening}: {error}"


def about(results: Results) -> str:
    text = (results.experiment and results.experiment.__doc__) or ""
    return text.strip().partition("\n")[0].replace("`", "")


def sources(results: Results) -> dict[str, str]:
    """The code as the run last recorded it, with the experiment's own file first."""
    with results.snapshot.store.reading() as db:
        launch = db.last_launch(results.snapshot.run)
    found: dict[str, str] = {}
    firsts = (launch.origin.get("place"), notebook.FILE)
    for file in sorted(launch.sources, key=lambda file: file not in firsts):
        name = PurePath(file).name  # its folders are no business of the reader's
        found[f"{name} ({len(found) + 1})" if name in found else name] = launch.sources[file]
    return found


def _tables(results: Results, given: Mapping[str, Any]) -> dict[str, Mapping[str, Any]]:
    specs = tables_of(results.experiment, run=results.snapshot.run)
    own = results.experiment.declared.tables if results.experiment else {}
    study = {name: value for name, value in given.items() if name in (*STUDY_OPTIONS, "measure")}
    names = [
        *answer_tables(results.snapshot.run),
        *own,
        *["performance"] * bool(lead_measures(results, given)),
        "estimates",
        *["quantiles", "sensitivity"] * bool(results.inputs),
        "tally",
        *["curve"] * ("array" in results.kinds.values()),
        "errors",
    ]
    return {
        name: study if name == "performance" and name not in own else {}
        for name in names
        if not any(option.required for option in options_of(specs[name].function).values())
    }


def _table(results: Results, name: str, options: Mapping[str, Any]) -> ShownTable:
    """A long table is cut short in each cell, so that no cell is missing, up to a thousand."""
    cells = len(results._selection.cells)
    across = tables_of(results.experiment, run=results.snapshot.run)[name].across
    is_of_each_cell = not (across or name in ("errors", *answer_tables(results.snapshot.run)))
    is_cut = cells > MOST_CELLS and is_of_each_cell
    table = (
        results._among(results._selection.cells[:MOST_CELLS]) if is_cut else results.narrow()
    ).table(name, **options)
    most = max(MOST_ROWS // cells, ROWS_OF_A_CELL)
    keys = [
        key for key in table.attrs["roles"]["keys"] if key.removeprefix("param_") in results.swept
    ]
    seen: Counter[object] = Counter()
    is_kept = []
    for cell in zip([0] * len(table), *(table[key].astype(str) for key in keys), strict=True):
        seen[cell] += 1
        is_kept.append(len(seen) <= MOST_CELLS or cells <= MOST_CELLS or is_cut)
        is_kept[-1] &= seen[cell] <= most or name == "performance"
    first = table.loc[is_kept]
    shown = ShownTable.of(first, len(first))
    if max(seen.values(), default=0) > most and name != "performance":
        whose = " of each cell" * bool(keys)
        shown.notes.append(f"These are the first {most:,} rows{whose}, of {len(table):,} in all.")
    if (is_cut and len(first)) or min(cells, len(seen)) > MOST_CELLS:
        shown.notes.append(
            f"The table {name} shows only its first {MOST_CELLS:,} cells, of "
            f"{cells if is_cut else len(seen):,}. 'rollbook query' prints them all."
        )
    return shown
