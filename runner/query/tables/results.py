"""A run's results at one moment."""

import functools
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

from rollbook.define.experiment import Experiment
from rollbook.define.goals import figures_of, search_of
from rollbook.define.spec import analysis_change, read_analysis
from rollbook.define.tables import TableSpec
from rollbook.errors import DamageError, InputError, brief, suggest
from rollbook.query.rows.cells import ESTIMAND, Cell, swept_values
from rollbook.query.rows.labels import USUAL_DIGITS
from rollbook.query.rows.narrowing import NARROWING, Narrowing, chosen_values
from rollbook.query.tables import building
from rollbook.query.tables.answers import answer_tables
from rollbook.query.tables.building import MOST_NOTES, at_most, leading_names
from rollbook.query.tables.curve import curve
from rollbook.query.tables.estimands import declared_estimands, is_study, studies_of
from rollbook.query.tables.frames import frame
from rollbook.query.tables.general import GENERAL_TABLES, crosstab
from rollbook.query.tables.options import checked_options, options_of
from rollbook.query.tables.performance import asked_measures, performance
from rollbook.rounds.columns import ERROR
from rollbook.text import shown, spelled

if TYPE_CHECKING:
    import pandas as pd

    from rollbook.db.records import CellRecord, RunRecord
    from rollbook.query.rows.listing import Listing, Parts
    from rollbook.query.rows.selection import Selection
    from rollbook.query.rows.snapshot import Snapshot

Item = TypeVar("Item")

MOST_SERIES = 8  # as many as there are colours that everyone can tell apart


def general_table(kinds: Iterable[str]) -> str:
    """The one that sums up columns of these kinds."""
    found = set(kinds)
    if found == {"str"}:
        return "tally"
    return "curve" if found - {"str"} == {"array"} else "estimates"


def tables_of(
    experiment: Experiment | None, kinds: Iterable[str] = (), run: "RunRecord | None" = None
) -> dict[str, TableSpec]:
    """The first is the default for a run whose columns are of these kinds."""
    own = experiment.declared.tables if experiment else {}
    answers = answer_tables(run) if run else {}
    own = answers | {name: spec for name, spec in own.items() if name not in answers}
    general = (general_table(kinds), *GENERAL_TABLES)
    left_out = {*own, *["sensitivity"] * bool(run and not run.identity.laws)}
    return own | {name: GENERAL_TABLES[name] for name in general if name not in left_out}


def printed_table(run: "RunRecord", experiment: Experiment | None) -> str | None:
    """What `run` ends with, if not the default. Without stored rounds it would play all again."""
    has_own = answer_tables(run) or (experiment and experiment.declared.tables)
    is_wanted = is_study(run.policy.analysis) and run.policy.keep == "rounds" and not has_own
    return "performance" if is_wanted else None


def default_columns(run: "RunRecord", experiment: Experiment | None) -> list[str]:
    """Those of the table that `run` or `import` may print, as far as they are known beforehand."""
    tables = tables_of(experiment, [column.kind for column in run.columns], run)
    spec = next(iter(tables.values()))
    names = [*leading_names(run.swept, spec), *spec.columns]
    if printed := printed_table(run, experiment):
        names += [ESTIMAND] * bool(declared_estimands(run.policy.analysis))
        names += tables[printed].columns
    return list(dict.fromkeys(names))


def check_ranges(snapshot: "Snapshot", experiment: Experiment) -> None:
    """An edited file could otherwise make an exact answer take for ever to work out."""
    ranges = {name: p.between for name, p in experiment.parameters.items() if p.between}
    for cell in snapshot.cells:
        for name, between in ranges.items():
            value = cell.params.get(name)
            if isinstance(value, int | float) and not between.low <= value <= between.high:
                raise DamageError(
                    f"{snapshot.run.name!r} has {name}={brief(value)}, which {experiment.name} "
                    "does not take. Restore the file from a backup."
                )


class Results:
    """What the function of a plot or a finding is given. `Run.results` gives one too."""

    def __init__(
        self,
        snapshot: "Snapshot",
        experiment: Experiment | None,
        narrowing: Narrowing | None = None,
        selection: "Selection | None" = None,
    ) -> None:
        self.snapshot = snapshot
        self.experiment = experiment
        self._narrowing = narrowing or Narrowing()
        self._selection = selection = selection or self._select(self._records(self._narrowing))
        self.name = snapshot.run.name
        self.swept = (*snapshot.run.swept, *(column.name for column in selection.by))
        self.kinds = {name: column.kind for name, column in selection.columns.items()}
        self.columns = tuple(self.kinds)
        self.conditional = selection.conditional  # rounds were picked by their outcome
        self.narrowing = str(self._narrowing)
        policy = snapshot.run.policy
        self.analysis = (
            policy.analysis_with(experiment.analysis) if experiment else dict(policy.analysis)
        )
        self.inputs = dict(snapshot.run.identity.laws)
        self.search = search_of(policy.goal)
        self.watched = figures_of(policy.goal)
        self._said: dict[str, None] = {}
        self._chosen: dict[str, Any] = {}
        self._related: dict[str, dict[str, Cell]] = {}
        self._studies: dict[str, dict[str, Any]] = {}
        for name, _ in self._narrowing.only:
            if name not in self.swept and not (
                name == ESTIMAND and declared_estimands(self.analysis)
            ):
                hint = suggest(name, self.swept) if self.swept else "It has one cell."
                hint = "For an outcome, use --where." if name in self.columns else hint
                raise InputError(f"--only: {self.name!r} does not sweep {brief(name)}. {hint}")

    def _records(self, narrowing: Narrowing) -> list["CellRecord"]:
        records = everything = self.snapshot.cells
        if narrowing.among is not None:
            records = [cell for cell in records if cell.id in narrowing.among]
        for name, given in narrowing.only:
            if name in self.snapshot.run.swept:
                wanted = chosen_values(name, given, [shown(c.params[name]) for c in everything])
                records = [cell for cell in records if shown(cell.params[name]) in wanted]
        return records

    def _select(self, records: list["CellRecord"]) -> "Selection":
        from rollbook.query.rows.selection import Selection

        asked, played = self._narrowing, [cell for cell in records if cell.done]
        return Selection(self.snapshot, played, asked.where, asked.let, asked.by)

    @functools.cached_property
    def cells(self) -> list[Cell]:
        """Only those with stored rounds."""
        return self._picked(self._cells_of(self._selection))

    def _picked(self, cells: list[Cell]) -> list[Cell]:
        for name, given in self._narrowing.only:
            if name in self.swept[len(self.snapshot.run.swept) :] and cells:
                wanted = chosen_values(name, given, [cell.swept[name] for cell in cells])
                cells = [cell for cell in cells if cell.swept[name] in wanted]
        return cells

    def _cells_of(self, chosen: "Selection") -> list[Cell]:
        places = ((cell, group) for cell in chosen.cells for group in chosen.groups(cell))
        return [Cell(self, chosen, *at, name) for at in places for name in self._studies or [None]]

    def _split_by_estimand(self, options: Mapping[str, Any], given: object = None) -> None:
        """From now on there is a cell for each, as if they were swept. `given` replaces them."""
        analysis = self.analysis
        if given is not None:
            analysis = {name: value for name, value in analysis.items() if "." not in name}
            analysis |= read_analysis({"estimands": given})
        if self._studies or not (studies := studies_of(analysis, options)):
            return
        if ESTIMAND in self.swept:
            raise InputError(
                f"{self.name!r} sweeps {ESTIMAND}, and declares estimands too. Keep one of them."
            )
        cells, self._studies, self._related = self.cells, studies, {}
        self.swept = (*self.swept, ESTIMAND)
        self.cells = self._picked(
            [Cell(self, c._selection, c._record, c._group, name) for c in cells for name in studies]
        )

    def narrow(
        self,
        where: str | None = None,
        by: str | Sequence[str] | None = None,
        only: Mapping[str, object] | None = None,
        let: Mapping[str, str] | None = None,
    ) -> "Results":
        """Some of these results, with no notes so far.

        `where` picks rounds by a SQL condition, and `only` picks cells, as in `{"n": [10, 30]}`.
        `by` splits each cell by the values of columns. `let` adds columns, each given in SQL.
        """
        asked = self._narrowing.further(where, by, only, let, self.columns)
        is_same = where is None and not (by or let)
        if is_same and only:  # if it leaves out no cell, what has been worked out still serves
            is_same = [cell for cell in self._records(asked) if cell.done] == self._selection.cells
        return Results(self.snapshot, self.experiment, asked, self._selection if is_same else None)

    def _among(self, records: Iterable["CellRecord"]) -> "Results":
        """Those of only these stored cells, however they are narrowed further."""
        ids = frozenset(record.id for record in records)
        return Results(self.snapshot, self.experiment, replace(self._narrowing, among=ids))

    def narrowed_for(
        self,
        function: Callable[..., Any],
        options: Mapping[str, Any],
        leading: int = 2,
        what: str = "",
    ) -> tuple["Results", dict[str, Any]]:
        """What to call a plot's or a table's function with: fresh results, and checked options.

        `where`, `by`, `only` and `let` narrow the results, unless the function takes that name
        itself. The run's declared analysis supplies defaults.
        """
        known = options_of(function, leading)
        asked = {k: v for k, v in options.items() if k in NARROWING and k not in known}
        declared = {name: value for name, value in self.analysis.items() if name in known}
        is_general = any(function is spec.function for spec in GENERAL_TABLES.values())
        is_array = self.kinds.get(str(declared.get("column"))) == "array"
        if is_general and not (function is curve and is_array):
            declared.pop("column", None)  # the declared one is for findings and plots
        given = declared | {k: v for k, v in options.items() if k not in asked}
        arguments = checked_options(what or f"the plot {function.__name__}", known, given)
        return self.narrow(**asked), arguments

    def groups(self, across: str) -> list[list[Cell]]:
        """The cells, in lists that differ in this parameter alone."""
        groups: dict[str, list[Cell]] = {}
        added = [name for name in self.swept[len(self.snapshot.run.swept) :] if name != across]
        fixed = sorted({name for cell in self.cells for name in cell._record.params} - {across})
        for cell in self.cells:
            values = [*map(cell._record.params.get, fixed), *(cell.swept[name] for name in added)]
            groups.setdefault(repr(values), []).append(cell)  # so that 1, 1.0 and True differ
        return list(groups.values())

    def series(self, across: str | None = None) -> dict[str, list[Cell]]:
        """As `groups`, or else each cell alone, by a label. A note tells of any past the eighth."""
        groups = self.groups(across) if across else [[cell] for cell in self.cells]
        names = [n for n in self.swept if n != across and len(set(swept_values(self.cells, n))) > 1]
        series: dict[str, list[Cell]] = {}
        for place, group in enumerate(first_few(self, groups, MOST_SERIES, "series"), 1):
            label = cell_label(group[0], names)
            series[f"{label} ({place})" if label in series else label] = group
        return series

    def note(self, text: str) -> None:
        """Put a sentence under the plot or the finding. The notes of its tables go there too."""
        self._said[text] = None

    @property
    def notes(self) -> list[str]:
        """What the run must say of itself, then what has been noted."""
        chosen = self._selection
        notes = [*self.snapshot.notes(chosen.cells), *chosen.notes()]
        notes += analysis_change(self.snapshot.run.policy.analysis, self.analysis)
        notes += at_most([note for note in self._said if note not in notes], 2 * MOST_NOTES)
        return list(dict.fromkeys(notes))

    def table(self, name: str | None = None, /, **options: object) -> "pd.DataFrame":
        """It takes the arguments of `narrow`, beside the table's own options."""
        tables = tables_of(self.experiment, self.kinds.values(), self.snapshot.run)
        is_default, name = name is None, next(iter(tables)) if name is None else name
        if name not in tables:
            own = "" if self.experiment else " Tables declared in your own code need --code."
            raise InputError(
                f"{self.name!r} has no table {brief(name)}. {suggest(name, tables)}{own}"
            )
        if (
            is_default
            and options.keys() & {"ratio", "control"} - options_of(tables[name].function).keys()
        ):
            name = "estimates"
        spec = tables[name]
        estimands = options.pop("estimands", None) if spec.function is performance else None
        view, arguments = self.narrowed_for(spec.function, options, 1, f"the table {name}")
        if spec.function is performance:
            study = {option: value for option, value in arguments.items() if option != "measure"}
            view._split_by_estimand(study, estimands)
            studies = view._studies.values() or [study]
            used = {key for each in studies for key, value in each.items() if value is not None}
            asked_measures(arguments.get("measure"), used)
        is_false = view.conditional and spec.exact
        is_false |= (
            is_default and view._selection.picks and name in answer_tables(self.snapshot.run)
        )
        general = general_table(view.kinds.values())  # --let may have added numbers to arrays
        if is_default and name != general and (is_false or spec is GENERAL_TABLES.get(name)):
            return self.table(general, **options)
        if is_false:
            raise InputError(
                f"the table {name} has exact values, which do not hold for rounds that --where or "
                "--by picks by their outcome. Use a general table, such as estimates or tally."
            )
        if spec.function is crosstab:
            if not view._narrowing.by:
                raise InputError("the table crosstab needs --by, with its columns, as in --by a,b.")
            view._selection.counts_only = True
        table = build(view, name, spec, arguments)
        if spec.function is performance:
            table = _with_lost_rounds(table)
        self._said |= dict.fromkeys(table.attrs["notes"])
        return table

    def batches(self, start: int = 0, stop: int | None = None, *, failed: bool = False) -> Any:
        """Rounds `start` to `stop - 1` of every cell, as a `pyarrow.RecordBatchReader`.

        With `failed`, only those that failed, each with its message in the column `_error`.
        """
        import pyarrow as pa

        from rollbook.query.rows.listing import Listing

        chosen = self._selection
        columns = (*chosen.columns.values(), *[ERROR] * failed)
        listing = replace(Listing.of(self.snapshot), columns=columns)
        if failed:
            self.snapshot.check_messages(chosen.cells_with_failures())
        parts = ((c.params, rounds) for c, rounds in chosen.between(start, stop, failed=failed))
        if chosen.by:
            streams = ((c, chosen.stream(c._record, c._group, start, stop)) for c in self.cells)
            parts = ((cell.params, rounds) for cell, stream in streams for rounds in stream)
        said = {"notes": "\n".join(chosen.gap_notes())}
        return pa.RecordBatchReader.from_batches(
            listing.schema.with_metadata(said), listing.batches(parts)
        )

    def sql(self, query: str) -> "pd.DataFrame":
        """One SELECT over the view `rounds`, which holds those of every cell."""
        return self._sql(self.cells, query)

    def _sql(self, cells: list[Cell], query: str) -> "pd.DataFrame":
        import pyarrow as pa

        from rollbook.query.rows.listing import to_frame
        from rollbook.query.rows.sql import run_sql

        stream = run_sql([self._listing(cells)], query)
        notes, schema = next(stream)
        self._said |= dict.fromkeys(notes)
        return to_frame(pa.Table.from_batches(stream, schema))

    def _listing(self, cells: list[Cell]) -> "Listing":
        from rollbook.query.rows.listing import Listing

        columns = (cells[0]._selection if cells else self._selection).columns.values()

        def read() -> "Parts":
            return ((cell._record.params, rounds) for cell in cells for rounds in cell._read())

        params = [cell._record.params for cell in cells]
        return Listing(self.snapshot, self.snapshot.run.swept, tuple(columns), params, read)

    def _sibling(self, cell: Cell, swept: Mapping[str, object]) -> Cell | None:
        """It is found even if `only` leaves it out."""
        wanted = cell.swept
        for name, value in swept.items():
            if name not in self.snapshot.run.swept:
                raise InputError(f"{self.name!r} does not sweep {brief(name)}.")
            if (choice := f"{name} {value!r}") not in self._chosen:
                stored = [shown(record.params[name]) for record in self.snapshot.cells]
                found, *others = sorted(chosen_values(name, value, stored, flag=""), key=str)
                if others:
                    raise InputError(f"{brief(value)} stands for several. Name one, as {found}.")
                self._chosen[choice] = found
            wanted[name] = self._chosen[choice]
        if "" not in self._related:
            records = [record for record in self.snapshot.cells if record.done]
            is_whole = len(records) == len(self._selection.cells)
            cells = self._cells_of(self._selection if is_whole else self._select(records))
            self._related[""] = {_key(other.swept): other for other in cells}
        return self._related[""].get(_key(wanted))

    def _with_columns(self, cell: Cell, let: Mapping[str, str]) -> Cell:
        """Worked out for all the cells at once, as a table will ask for each in turn."""
        name = f"{id(cell._selection)} {_key(let)}"
        if name not in self._related:
            chosen = cell._selection.with_columns(let)
            self._related[name] = {_key(other.swept): other for other in self._cells_of(chosen)}
        return self._related[name][_key(cell.swept)]


def build(
    results: Results, name: str, spec: TableSpec, options: Mapping[str, object]
) -> "pd.DataFrame":
    """`results` is fresh, so its notes are this table's."""
    leading = leading_names(results.swept, spec)
    groups = results.groups(spec.across) if spec.across else [[cell] for cell in results.cells]
    del results.cells  # so that each is let go once its rows are made
    groups.reverse()
    with building.explaining(f"make the table {name}"):
        in_turn = (groups.pop() for _ in range(len(groups)))
        each = ((group[0].swept, building.checked_rows(spec, group, options)) for group in in_turn)
        rows, notes = building.placed(each, leading)
    columns = building.headers(results.columns, leading, building.own_names(name, spec, leading))
    digits = results.snapshot.digits
    named = zip((*columns[: len(leading)], *spec.keys), (*leading, *spec.keys), strict=True)
    keys = {header: digits.get(parameter, USUAL_DIGITS) for header, parameter in named}
    keys |= {shown: digits[shown] for shown in spec.shows if shown in columns and shown in digits}
    notes, partial = [*results.notes, *at_most(notes, MOST_NOTES)], results.snapshot.partial
    return frame(rows, columns, notes, partial=partial, keys=keys, errors=spec.errors)


def _with_lost_rounds(table: "pd.DataFrame") -> "pd.DataFrame":
    """Its last two columns count them, and a printer keeps each if it has any."""
    *_, failed, excluded = table.columns
    table.attrs["roles"]["lost"] = {failed: "failed", excluded: "excluded"}
    if not table[excluded].any():
        del table[excluded]
    return table


def remembered(results: Results, key: object, work_out: Callable[[], Item]) -> Item:
    """What is worked out once for all results with these very cells. Each gets its notes."""
    places = [(cell._record.id, *cell._group) for cell in results.cells]
    place, kept = repr((key, results.swept, places)), results._selection.worked_out
    if place not in kept:
        before, results._said = results._said, {}
        try:
            kept[place] = work_out(), results._said
        finally:
            results._said = before | results._said
    found: Item = kept[place][0]
    results._said |= kept[place][1]
    return found


def first_few(results: Results, items: list[Item], most: int, what: str) -> list[Item]:
    """Those that a plot has room for, with a note if there are more."""
    if len(items) > most:
        results.note(
            f"Only the first {most} of {len(items):,} {what} are drawn. Pick others with --only."
        )
    return items[:most]


def _key(values: Mapping[str, object]) -> str:
    return json.dumps(values, default=str)


def cell_label(cell: Cell, names: Sequence[str]) -> str:
    values = ((name, cell.swept[name]) for name in names)
    return ", ".join(f"{name}={v if isinstance(v, str) else spelled(v)}" for name, v in values)
