"""Which of a long sheet's columns are parameters, which is `round`, and which are outcomes."""

import difflib
import functools
from dataclasses import dataclass, replace

import numpy as np

from rollbook.define.calling import METHOD
from rollbook.define.experiment import Experiment
from rollbook.errors import InputError, brief
from rollbook.files.interpret.labels import present
from rollbook.files.interpret.values import Read, read_values
from rollbook.files.options import ImportOptions
from rollbook.files.read.sheet import Field, Sheet, find_field
from rollbook.files.spelling import folded
from rollbook.limits import MAX_ROUNDS
from rollbook.rounds.columns import ERROR, WARNING, Column, bounds_for
from rollbook.rounds.values import EXACT, Values


@dataclass(frozen=True)
class Roles:
    parameters: list[Read]
    numbers: Read | None
    outcomes: list[Read]
    absent: list[Column]  # outcomes of the experiment that were not recorded
    messages: list[Read]  # of failed rounds, and warnings
    leading: list[Read]  # outcomes that the experiment does not declare, and that precede `round`


def assign_roles(sheet: Sheet, experiment: Experiment | None, options: ImportOptions) -> Roles:
    left, read = list(sheet.fields), functools.partial(read_values, sheet)
    known = experiment.parameters if experiment else {}
    declared = list((experiment and experiment.columns) or ())
    claimed = {*known, *(column.name for column in declared)}  # there may be both n and N

    def take(name: str) -> Field | None:
        field = find_field(left, name)
        if field is None or (field.name != name and field.name in claimed):
            return None
        left.remove(field)
        return field

    numbers = _round_numbers(sheet, take("round"), is_named=options.round is not None)
    messages = [read(field, extra) for extra in (ERROR, WARNING) if (field := take(extra.name))]
    stated = declared or (sheet.about.columns if sheet.about else [])
    found = {column: field for column in stated if (field := take(column.name))}
    if declared and not found:
        assert experiment
        raise InputError(
            f"it has none of the columns of {experiment.name}: "
            f"{', '.join(column.name for column in declared)}. Rename them, or drop --experiment."
        )
    outcomes = [read(field, column) for column, field in found.items()]
    absent = [column for column in declared if column not in found]
    named = [(field, p) for p in known.values() if (field := take(p.name))]
    named.sort(key=lambda pair: sheet.fields.index(pair[0]))
    parameters = [
        read(replace(f, name=p.name), p.kind and Column(p.name, p.kind)) for f, p in named
    ]
    swept = _swept_names(sheet, None if experiment else numbers)
    swept += [METHOD] * bool(options.method)
    parameters += [_parameter(sheet, field, options) for name in swept if (field := take(name))]
    if experiment:
        unused = known.keys() - {p.name for _, p in named}
        _refuse_misspelt(left, [*unused, *(column.name for column in absent)], experiment)
    outcomes = _with_bounds([*outcomes, *map(read, left)])
    if experiment:
        for outcome in outcomes:
            _check_bounds(outcome, experiment)
    _check_failed_rounds(outcomes, messages)
    before = {field.where for field in _before(sheet, numbers)} if experiment and numbers else ()
    leading = [r for r in outcomes if r.field.where in before and r.column not in declared]
    return Roles(parameters, numbers, outcomes, absent, messages, leading)


def _round_numbers(sheet: Sheet, field: Field | None, *, is_named: bool) -> Read | None:
    """What --round names may be any labels, such as seeds or "rep-001"."""
    if field is None:
        return None
    try:
        read = read_values(sheet, field, Column("round", "int"))
        data = read.values.data
        field.refuse(
            ~present(read.values) | (data < 0) | (data >= MAX_ROUNDS),
            "is not the number of a round.",
        )
    except InputError as error:
        if not is_named:
            raise InputError(
                f"{error} If this column does not number the rounds, rename it."
            ) from None
        read = read_values(sheet, field, Column("round", "str"))
        field.refuse(~present(read.values), "names no round. Fill it in.")
    return read


def _parameter(sheet: Sheet, field: Field, options: ImportOptions) -> Read:
    """R and Stata hold whole numbers as floats, and a scenario's values may be 1, 2 and "auto"."""
    if options.by is None and options.round is None:
        return read_values(sheet, field)
    try:
        read = read_values(sheet, field)
    except InputError:
        return read_values(sheet, field, Column(field.name, "str"))
    data = read.values.data
    if read.column.kind == "float" and ((data == np.round(data)) & (abs(data) < EXACT)).all():
        return read_values(sheet, field, Column(field.name, "int"))
    return read


def _before(sheet: Sheet, numbers: Read) -> list[Field]:
    """The columns before `round`, unless it is the last."""
    at = next(at for at, field in enumerate(sheet.fields) if field.where is numbers.field.where)
    return sheet.fields[:at] if at + 1 < len(sheet.fields) else []


def _swept_names(sheet: Sheet, numbers: Read | None) -> list[str]:
    """Those before `round`, unless it numbers the rows of a table whose first columns vary."""
    if sheet.swept is not None or sheet.about:
        return [*(sheet.about.swept if sheet.about else ()), *(sheet.swept or ())]
    if numbers is None:
        return []
    leading = _before(sheet, numbers)
    if all(len(field.array.unique()) == 1 for field in leading):
        return [field.name for field in leading]
    ordered = np.sort(numbers.values.data)
    return [field.name for field in leading] if (ordered[1:] == ordered[:-1]).any() else []


def _refuse_misspelt(extra: list[Field], unused: list[str], experiment: Experiment) -> None:
    for field in extra:
        if close := difflib.get_close_matches(folded(field.name)[:200], unused, 1, 0.8):
            raise InputError(
                f"{experiment.name} has no column or parameter {brief(field.name)}. "
                f"Did you mean {close[0]!r}? Rename it."
            )


def _with_bounds(reads: list[Read]) -> list[Read]:
    """`rollbook rounds` prints bounds in a column of their own, which goes back to its outcome."""
    by_name = {read.column.name: read for read in reads}
    for read in reads:
        other = by_name.get(bounds_for(read.column).name)
        if not other or other.bounds or read.bounds or other.column.kind not in ("int", "float"):
            continue
        is_blank = not present(read.values).any()
        is_alike = is_blank or read.column.kind == other.column.kind
        bounded = present(other.values)
        if is_alike and bounded.any() and not (present(read.values) & bounded).any():
            column = replace(read.column, kind=other.column.kind)
            values = Values.absent(column, len(bounded)) if is_blank else read.values
            by_name[column.name] = Read(read.field, column, values, other.values)
            del by_name[other.column.name]
    return list(by_name.values())


def _check_bounds(read: Read, experiment: Experiment) -> None:
    name, layout = read.column.name, experiment.declared.wide
    takes_bounds = layout and layout.cap is not None and layout.column == name
    if read.bounds and read.column in (experiment.columns or ()) and not takes_bounds:
        read.field.refuse(
            present(read.bounds),
            f"is only a bound, and the tables of {experiment.name} need the value. Give that, or "
            "import the file as a plain table, without --experiment or a round column.",
        )


def _check_failed_rounds(outcomes: list[Read], messages: list[Read]) -> None:
    for errors in (read for read in messages if read.column == ERROR):
        for read in outcomes:
            filled = present(read.values) | (present(read.bounds) if read.bounds else False)
            why = "is in a round that failed. Clear it, or its _error."
            read.field.refuse(filled & present(errors.values), why)
