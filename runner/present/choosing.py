"""The pictures that tell a run's story, with room in them for every cell."""

from collections.abc import Mapping
from typing import Any

from rollbook.present.catalogue import is_scattered, own_plots
from rollbook.present.estimates import declared_study, lead_measures
from rollbook.present.finding import headline_column, is_of_a_study
from rollbook.present.measure import outcomes, single_columns
from rollbook.present.panels import MOST_PANELS, MOST_ROWS, pick_methods, values_of, varying
from rollbook.present.plots import view_of
from rollbook.present.sweep import axis_of
from rollbook.query.rows.parts import NUMBERS
from rollbook.query.tables.estimands import studies_of
from rollbook.query.tables.results import MOST_SERIES, Results, remembered

Wanted = tuple[str, dict[str, Any]]  # a plot, and its options

MOST_COLUMNS = 4  # that get plots of their own
_FEW_PANELS = 12


def _played(results: Results) -> Results:
    """Choosing changes nothing, so it needs a view only to leave out cells without outcomes."""
    return results if all(cell.rounds for cell in results.cells) else view_of(results)


def first_picture(
    results: Results, column: str | None = None, given: Mapping[str, Any] | None = None
) -> Wanted:
    """It is about the finding. `given` are options of `performance`."""
    view, given = _played(results), given or {}
    headline = results.experiment and results.experiment.declared.headline
    if not (column or given):
        if search := results.search:
            return search.table, {}
        if headline and headline.plot:
            return headline.plot, {}
        if results.experiment and results.experiment.declared.finding and not headline:
            for name in own_plots(results):
                return name, {}
    if view.cells and is_of_a_study(results, column, given):
        return of_measure(view, lead_measures(results, given)[0], given)[0]
    options: dict[str, Any] = {"column": column or headline_column(view)}
    if headline and headline.let and not column:
        options = {"column": headline.name, "let": {headline.name: headline.let}}
    elif options["column"] not in single_columns(results):
        return "paths", options
    if len(view.cells) <= MOST_SERIES:
        return "convergence", options
    return _of_mean(view, options)[0]


def leading_pictures(
    results: Results, column: str | None = None, given: Mapping[str, Any] | None = None
) -> list[Wanted]:
    """With uncertain inputs: the outcome's distribution, and which of them drive it."""
    name, options = first_picture(results, column, given)
    outcome = {"column": options.get("column", "")}
    if not results.inputs or results.kinds.get(outcome["column"]) not in NUMBERS:
        return [(name, options)]
    return [("histogram" if name == "convergence" else name, options), ("tornado", outcome)]


def of_measure(view: Results, measure: str, given: Mapping[str, Any]) -> list[Wanted]:
    options = {name: value for name, value in given.items() if name != "across"}
    estimands = len(studies_of(view.analysis, declared_study(view) | options)) or 1
    options["measure"] = measure
    across = pick_methods(view, given.get("across")) or next(iter(varying(view)), None)
    panels = len(view.groups(across)) if across else 1
    is_small = not across or len(values_of(view.cells, across)) <= MOST_ROWS
    if is_small and panels * estimands <= (_FEW_PANELS if len(varying(view)) > 1 else MOST_PANELS):
        return [("lollipop", options | ({"across": across} if across else {}))]
    return _of_many(view, options, given.get("across"))


def _of_mean(view: Results, options: dict[str, Any]) -> list[Wanted]:
    def choose() -> list[Wanted]:
        if len(view.cells) == 1:
            return [("histogram", {})]
        by = axis_of(view)
        is_short = by in varying(view, numeric=True) or len(values_of(view.cells, by)) <= MOST_ROWS
        is_few = is_short and len(view.groups(by)) <= MOST_SERIES
        return [("sweep", {})] if is_few else _of_many(view, {})

    return [(name, options | own) for name, own in remembered(view, "plots of a mean", choose)]


def _of_many(view: Results, options: dict[str, Any], across: str | None = None) -> list[Wanted]:
    """These plots take any number of scenarios, and there is one for each eight methods."""
    is_line = len(varying(view)) == 1 and varying(view, numeric=True)
    name = "scatter" if is_line or is_scattered(view) else "nested-loop"
    across = pick_methods(view, across, guess=len(varying(view)) > 1)
    if across is None or not varying(view, across):
        methods = values_of(view.cells, across) if across else []
        parts = [methods[at : at + MOST_ROWS] for at in range(0, len(methods), MOST_ROWS)]
        return [("lollipop", options | {"only": {across: p}}) for p in parts] or [(name, options)]
    methods = values_of(view.cells, across)
    parts = [methods[at : at + MOST_SERIES] for at in range(0, len(methods), MOST_SERIES)]
    return [(name, options | {"across": across, "only": {across: part}}) for part in parts]


def further_pictures(
    results: Results, column: str | None, study: Mapping[str, Any] | None
) -> tuple[list[Wanted], list[str]]:
    """What follows the finding's, and a remark on any columns that there is no room for."""
    view, own, singles = _played(results), own_plots(results), single_columns(results)
    wanted: list[Wanted] = [(name, {}) for name in own]
    if results.search and not column:
        return [], []
    if study is not None:
        options = {k: v for k, v in study.items() if k not in ("measure", "across")}
        estimands = len(studies_of(view.analysis, declared_study(view) | options)) or 1
        if (
            "coverage" in lead_measures(results, study)
            and len(view.cells) * estimands <= _FEW_PANELS
        ):
            wanted.append(("zip", options))
        return wanted, []
    headline = column or headline_column(view)
    columns = [name for name in dict.fromkeys([headline, *outcomes(results)]) if name]
    for name in columns[: bool(column) if own else MOST_COLUMNS]:
        options = {"column": name}
        wanted += _of_mean(view, options) if name in singles else [("paths", options)]
    is_drawn = own and results.experiment and results.experiment.declared.headline and not column
    if headline in singles and len(view.cells) <= MOST_SERIES and not is_drawn:
        wanted += [
            (name, {"column": headline}) for name in ["histogram"] * (not own) + ["convergence"]
        ]
    if own or len(columns) <= MOST_COLUMNS:
        return wanted, []
    return wanted, [f"{MOST_COLUMNS} of {len(columns):,} columns are drawn. The tables have all."]
