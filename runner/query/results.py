"""A run's results at one moment, and the building of its tables."""

import inspect
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rollbook.define.experiment import Experiment, TableSpec, resolved_hints
from rollbook.define.parameters import Parameter, read_parameters
from rollbook.errors import DamageError, InputError, RollbookError, brief, suggest
from rollbook.query.cells import Cell, Note
from rollbook.query.frames import frame
from rollbook.query.general_tables import GENERAL_TABLES
from rollbook.text import spelled

if TYPE_CHECKING:
    import pandas as pd

    from rollbook.query.snapshot import Snapshot

MOST_SERIES = 8  # as many as there are colours that everyone can tell apart


def tables_of(experiment: Experiment | None) -> dict[str, TableSpec]:
    own = experiment.declared.tables if experiment else {}
    return own | {name: spec for name, spec in GENERAL_TABLES.items() if name not in own}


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
    """What the function of a plot or a finding is given."""

    def __init__(self, snapshot: "Snapshot", experiment: Experiment | None) -> None:
        self._snapshot, self._experiment = snapshot, experiment
        self.name = snapshot.run.name
        self.swept = snapshot.run.swept
        self.columns = tuple(column.name for column in snapshot.run.columns)
        # Only those with stored rounds.
        self.cells = [Cell(snapshot, cell, experiment) for cell in snapshot.cells if cell.done]
        self._notes: list[str] = []

    def groups(self, across: str) -> list[list[Cell]]:
        """The cells, in lists that differ in this parameter alone."""
        groups: dict[str, list[Cell]] = {}
        for cell in self.cells:
            groups.setdefault(json.dumps(cell.params | {across: None}), []).append(cell)
        return list(groups.values())

    def series(self, across: str | None = None) -> dict[str, list[Cell]]:
        """As `groups`, or else each cell alone, by a label. A note tells of any past the eighth."""
        groups = self.groups(across) if across else [[cell] for cell in self.cells]
        names = [n for n in self.swept if n != across and len({c.swept[n] for c in self.cells}) > 1]
        series: dict[str, list[Cell]] = {}
        for place, group in enumerate(groups[:MOST_SERIES], 1):
            label = cell_label(group[0], names)
            series[f"{label} ({place})" if label in series else label] = group
        if len(groups) > MOST_SERIES:
            self.note(
                f"Only the first {MOST_SERIES} of {len(groups):,} series are drawn. "
                "Pick others with --only."
            )
        return series

    def note(self, text: str) -> None:
        """Put a sentence under the plot or the finding. The notes of its tables go there too."""
        self._notes.append(text)

    def table(self, name: str | None = None, /, **options: object) -> "pd.DataFrame":
        tables = tables_of(self._experiment)
        name = next(iter(tables)) if name is None else name
        if name not in tables:
            own = "" if self._experiment else " Tables declared in your own code need --code."
            raise InputError(
                f"{self.name!r} has no table {brief(name)}. {suggest(name, tables)}{own}"
            )
        checked = checked_options(f"the table {name}", options_of(tables[name].function), options)
        table = self._build(name, tables[name], checked)
        self._notes += table.attrs["notes"]
        return table

    def _build(self, name: str, spec: TableSpec, options: Mapping[str, object]) -> "pd.DataFrame":
        hidden = {*spec.shows, spec.across}
        leading = [parameter for parameter in self.swept if parameter not in hidden]
        groups = self.groups(spec.across) if spec.across else [[cell] for cell in self.cells]
        rows, notes = [], self._snapshot.notes()
        for group in groups:
            swept = group[0].swept
            where = ", ".join(f"{parameter}={swept[parameter]}" for parameter in leading)
            for row in _rows(name, spec, group, options):
                if isinstance(row, Note):
                    notes.append(f"With {where}: {row.text}" if where else row.text)
                else:
                    rows.append((*(swept[parameter] for parameter in leading), *row))
        # A parameter called n must not be taken for the table's own n.
        headers = [f"param_{p}" if p in spec.columns else p for p in leading] + list(spec.columns)
        return frame(rows, headers, _at_most(notes, 20), partial=self._snapshot.partial)


def cell_label(cell: Cell, names: Sequence[str]) -> str:
    values = ((name, cell.swept[name]) for name in names)
    return ", ".join(f"{name}={v if isinstance(v, str) else spelled(v)}" for name, v in values)


def _at_most(notes: list[str], most: int) -> list[str]:
    return (
        notes if len(notes) <= most else [*notes[:most], f"And {len(notes) - most:,} more notes."]
    )


def _rows(
    name: str, spec: TableSpec, group: list[Cell], options: Mapping[str, object]
) -> Iterator[Sequence[Any] | Note]:
    try:
        for row in spec.function(group if spec.across else group[0], **options):
            if not isinstance(row, Note) and len(row) != len(spec.columns):
                raise ValueError(f"a row has {len(row)} values, for {len(spec.columns)} columns")
            yield row
    except RollbookError:
        raise
    except Exception as error:
        raise RollbookError(
            f"cannot make the table {name}: {type(error).__name__}: {error}"
        ) from error


def options_of(function: Callable[..., Any], leading: int = 1) -> dict[str, Parameter]:
    """The parameters of a table's or a plot's function, after those that the runner fills."""
    slots = list(inspect.signature(function).parameters.values())[leading:]
    return read_parameters(slots, resolved_hints(function, [slot.name for slot in slots]))


def checked_options(
    what: str, known: Mapping[str, Parameter], given: Mapping[str, object]
) -> dict[str, Any]:
    options = {}
    for option, value in given.items():
        if option not in known:
            hint = suggest(option, known) if known else "It takes none."
            raise InputError(f"{what} has no option {brief(option)}. {hint}")
        options[option] = known[option].argument(known[option].stored(value))
    for option, parameter in known.items():
        if parameter.required and option not in options:
            raise InputError(f"{what} needs a value for its option {option}.")
    return options
